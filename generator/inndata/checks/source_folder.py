"""Checks the name, files and scripts of one source. It needs no other source, so many can run at once."""

from typing import NamedTuple

from inndata.checks import structure
from inndata.checks.findings import Finding
from inndata.checks.scripts.engine import ScriptContext, check_scripts
from inndata.contract import limits
from inndata.repo.model import SourceFolder
from inndata.repo.tree import Tree


class SourceTask(NamedTuple):
    tree: Tree
    folder: SourceFolder
    longest_name: int
    script_context: ScriptContext | None  # None leaves the Python files unread


def check_source_folder(task: SourceTask) -> list[Finding]:
    tree, folder, longest_name, script_context = task
    findings = [
        *structure.check_source_name(folder, longest_name),
        *structure.check_source_files(tree, folder),
    ]
    if script_context and len(folder.files) < limits.SOURCE_FOLDER_FILES:
        findings += check_scripts(tree, folder, script_context)
    return findings
