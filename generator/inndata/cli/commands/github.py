import posixpath
import tempfile
from pathlib import Path

import click

from inndata.contract.errors import UsageError


@click.command()
@click.argument("path", default=".")
@click.pass_context
def github(ctx: click.Context, path: str) -> None:
    """Handle one GitHub event. The workflows that `init` writes run this.

    PATH is the team's repo within the git repo. It reads the standard GITHUB_* variables, and needs
    no checkout.

    \b
    Example:
      generate github teams/my-team-iac
    """
    from inndata.github.events import handle_event
    from inndata.github.job import Job

    folder = posixpath.normpath(path)
    if folder.startswith(("/", "..")):
        raise UsageError(
            f"{path} is not a folder within the git repo.", "Give it relative to the repo's top."
        )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        succeeded = handle_event(Job("" if folder == "." else folder, Path(scratch)), click.echo)
    ctx.exit(0 if succeeded else 1)
