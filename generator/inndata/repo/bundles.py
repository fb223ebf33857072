"""A source's files as the bundle that a processor runs, and the commit that they come from."""

from collections.abc import Sequence

from inndata.contract import names
from inndata.repo.location import Location
from inndata.repo.model import Source
from inndata.repo.tree import Tree
from inndata.state.releases import Bundle


def source_bundle(tree: Tree, source: Source) -> Bundle:
    """Pack the files that a source runs."""
    contents = {name: tree.read(path) for name, path in source.files.items()}
    if source.kind.built_in_script:
        contents[names.SCRIPT_FILE] = source.kind.built_in_script
    return Bundle.of(contents, source.behaviour)


def working_commits(location: Location, sources: Sequence[Source]) -> list[str]:
    """Return the commit that each source comes from, with a `+` after it if the source was edited since."""
    if location.git_root is None:
        return [""] * len(sources)
    from inndata.repo.git import Git

    git = Git(location.root)
    head = git.head()
    changed = git.changed_paths(head) if head else set()
    # A deleted file is no longer among the source's files, but it lay in the source's folder.
    changed_folders = {path.rpartition("/")[0] for path in changed}

    def is_edited(source: Source) -> bool:
        return source.path in changed_folders or not changed.isdisjoint(source.files.values())

    return [f"{head}+" if is_edited(source) else head for source in sources]
