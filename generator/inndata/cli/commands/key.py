from pathlib import Path

import click

from inndata.contract.errors import UsageError
from inndata.contract.gitignore import keep_out_of_git


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def key(file: Path) -> None:
    """Make a key for pseudonyms, for work outside a processor.

    Pseudonyms join only with those made with the same key. An environment has its own, from `bootstrap`.

    \b
    Example:
      generate key ~/keys/arkiv.json
    """
    from inndata.data.keys import create_key_file

    if not create_key_file(file):
        raise UsageError(
            f"{file} exists, and a key is never replaced.", "Use that one, or give another name."
        )
    keep_out_of_git(file.parent, [file.name])
    click.echo(f"Wrote {file}. Whoever has it can reverse the pseudonyms, so keep it safe.")
