"""Puts rendered files on disk. A Terraform root goes beside whatever Terraform and its user keep there."""

import os
from collections.abc import Mapping
from pathlib import Path

from inndata.contract.errors import UsageError
from inndata.terraform.render import HEADER


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def _is_ours(file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(HEADER.strip().encode())


def refuse_foreign_files(folder: Path, files: Mapping[str, str]) -> None:
    for path in files:
        if (folder / path).exists() and not _is_ours(folder / path):
            raise UsageError(
                f"{folder / path} exists, and Inndata did not write it.", "Render into another folder."
            )


def write_root(folder: Path, files: Mapping[str, str]) -> None:
    """Writes a Terraform root. Only files that carry our header are replaced or removed."""
    refuse_foreign_files(folder, files)
    for path, content in files.items():
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.partial")
        partial.write_bytes(content.encode())
        os.replace(partial, target)
    for file in (*folder.glob("*.tf"), *folder.glob("modules/*/*.tf")):
        if file.relative_to(folder).as_posix() not in files and _is_ours(file):
            file.unlink()
