"""A source's folder as the bundle that a processor runs."""

from inndata.contract import imports, names
from inndata.repo.layout import visible_entries
from inndata.repo.location import Location
from inndata.repo.model import Source
from inndata.repo.tree import Kind, Tree, is_within
from inndata.state.releases import Bundle


def source_bundle(tree: Tree, source: Source) -> Bundle:
    """Without its config, so that a change of memory does not make every file stale."""
    if source.is_import:
        return Bundle.of({names.SCRIPT_FILE: imports.SCRIPT})
    files = [name for name, kind in visible_entries(tree, source.path).items() if kind is Kind.FILE]
    return Bundle.of(
        {name: tree.read(f"{source.path}/{name}") for name in files if name != names.CONFIG_FILE}
    )


def working_commits(location: Location, sources: list[Source]) -> list[str]:
    """The commit that each source's files are from. It ends in `+` where they have been changed since."""
    if location.git_root is None:
        return [""] * len(sources)
    from inndata.repo.git import Git

    git = Git(location.root)
    head = git.head()
    changed = git.changed_paths(head) if head else set()
    return [head + "+" * any(is_within(path, source.path) for path in changed) for source in sources]
