"""Runs the script rules over the Python files of one source."""

import ast
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from inndata.checks import structure
from inndata.checks.findings import Finding
from inndata.checks.passwords import check_script_for_passwords
from inndata.checks.scripts import entry_point, helpers, imports, library, paths, source_file
from inndata.checks.scripts.flakes import check_with_pyflakes
from inndata.checks.scripts.hosts import check_hosts
from inndata.checks.scripts.image import importable_modules
from inndata.checks.scripts.parsing import Script, parse_script
from inndata.checks.scripts.unchecked import check_unchecked_work
from inndata.config.behaviour import Behaviour
from inndata.contract import limits, names
from inndata.repo.model import Environment, Package, Repo, Source, SourceFolder
from inndata.repo.tree import Tree, is_within


class ScriptContext(NamedTuple):
    packages: tuple[Package, ...]
    other_stage_buckets: Mapping[str, str]  # each bucket that belongs to another stage, and that stage
    source_bucket: str | None
    behaviour: Behaviour = Behaviour()
    variables: tuple[str, ...] = ()  # the environment's, each as NAME=value


def script_context(environment: Environment | None, repo: Repo) -> ScriptContext:
    if environment is None:
        return ScriptContext(repo.packages, {}, None)
    buckets = (_other_stage_buckets(environment, repo), environment.buckets["source"])
    return ScriptContext(repo.packages, *buckets, variables=environment.variables)


def _other_stage_buckets(environment: Environment, repo: Repo) -> dict[str, str]:
    roles = ("source", "product")
    layouts = ((names.BUCKET_PATTERNS, names.STAGES), (names.OLDER_BUCKET_PATTERNS, names.OLDER_STAGES))
    # The usual names count even if the repo has no folder for that stage.
    stage_of_bucket = {
        names.fill(patterns[role], environment.team, stage): stage
        for patterns, stages in layouts
        for stage in stages
        for role in roles
    }
    stage_of_bucket |= {other.buckets[role]: other.stage for other in repo.environments for role in roles}
    # Scripts are searched for these names, so none may be part of a name that this stage uses.
    return {
        bucket: stage
        for bucket, stage in stage_of_bucket.items()
        if stage != environment.stage and not any(bucket in name for name in environment.buckets.values())
    }


def check_scripts(tree: Tree, source: SourceFolder, context: ScriptContext) -> Iterator[Finding]:
    yield from imports.check_hidden_shared_modules(tree, source)
    yield from check_modules(tree, source.path, source.files, context, source)


def check_modules(
    tree: Tree,
    folder: str,
    files: Mapping[str, str],
    context: ScriptContext,
    source: SourceFolder | None = None,
) -> Iterator[Finding]:
    """Check Python files that can import each other. `files` gives the path of each by its name."""
    # Pyflakes takes several stack frames for each level of nesting in a script.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10 * limits.SCRIPT_DEPTH))
    image = importable_modules(context.packages)
    modules = {name.removesuffix(".py"): path for name, path in files.items() if name.endswith(".py")}
    sizes = {module: tree.size(path) for module, path in modules.items()}
    total_size = sum(size for size in sizes.values() if size <= limits.SCRIPT_BYTES)
    if total_size > limits.PYTHON_BYTES:
        remedy = "Move some of the Python code into a package."
        yield structure.too_large(folder, total_size, limits.PYTHON_BYTES, remedy)
        return
    scripts: dict[str, Script] = {}
    for module, path in modules.items():
        size = sizes[module]
        yield from imports.check_module_name(path, module, image)
        if size > limits.SCRIPT_BYTES:
            yield structure.too_large(path, size, limits.SCRIPT_BYTES, "Move its data to a file beside it.")
        elif isinstance(parsed := parse_script(path, tree.read(path)), Script):
            scripts[module] = parsed
        else:
            yield parsed
    for script in scripts.values():
        yield from check_with_pyflakes(script)
        yield from imports.check_imports_exist(script, modules, image)
        yield from helpers.check_helper_names(script, scripts)
        assignments = (node for node, _ in (*script.nodes(ast.Assign), *script.nodes(ast.AnnAssign)))
        yield from check_script_for_passwords(script.path, assignments)
        yield from source_file.check_mounted_paths(script)
        yield from entry_point.check_exits(script)
        yield from entry_point.check_debugger_calls(script)
        yield from check_unchecked_work(script)
        yield from library.check_library_use(script)
        # A shared module may name a path or a host for the sake of another source.
        if isinstance(source, Source) and context.source_bucket and is_within(script.path, folder):
            readable = source.infrastructure.readable_folders
            yield from paths.check_readable_paths(script, context.source_bucket, readable, folder)
            yield from check_hosts(script, source.behaviour.hosts, context.variables, source.config_path)
        yield from paths.check_replaced_word(script)
        yield from paths.check_constant_output(script, context.behaviour)
        yield from paths.check_other_stage_buckets(script, context.other_stage_buckets)
    if main := scripts.get(names.SCRIPT_FILE.removesuffix(".py")):
        yield from entry_point.check_main_signature(main, scripts)
        yield from entry_point.check_main_not_called(main)
        yield from source_file.check_source_file_use(main)
