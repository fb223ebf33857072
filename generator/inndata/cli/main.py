"""The `generate` command, and the one place where errors become messages and exit codes."""

import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from inndata.contract.errors import InndataError

_COMMANDS = (
    "init",
    "new",
    "check",
    "render",
    "plan",
    "apply",
    "run",
    "test",
    "status",
    "trigger",
    "accept",
    "withdraw",
    "purge",
    "logs",
    "query",
    "convert",
    "key",
    "bootstrap",
    "retire",
    "deploy",
    "drift",
    "pin",
    "image",
    "github",
)


class _Commands(click.Group):
    """Loads only the command that is asked for, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"inndata.cli.commands.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            click.echo("\nStopped.", err=True)
            ctx.exit(130)
        except InndataError as error:
            _report(error.problem, error.remedy)
            ctx.exit(error.exit_code)
        except Exception as error:
            if isinstance(error, OSError) and error.filename:
                _report(
                    f"{error.filename}: {error.strerror}.",
                    "Check the path, and that you may read and write there.",
                )
                ctx.exit(1)
            if isinstance(error, ModuleNotFoundError) and not (error.name or "inndata").startswith("inndata"):
                _report(
                    f"This command needs the package {error.name}, which is not installed.",
                    "Install Inndata again with its extra `all`: in a clone, pip install '.[all]'",
                )
                ctx.exit(1)
            import traceback

            traceback.print_exc()
            _report(
                "This is a fault in Inndata, not in your repo.", "Please report it, with the lines above."
            )
            ctx.exit(3)


def _report(problem: str, remedy: str) -> None:
    click.echo(f"{click.style('error', 'red', bold=True)}: {problem}", err=True)
    click.echo(f"{click.style('remedy', bold=True)}: {remedy}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="inndata", message="Inndata %(version)s")
def generate() -> None:
    """Turn every new file in a source bucket into tables that the team can use.

    \b
    To start:
      generate init my-team-iac
      cd my-team-iac
      generate new loenn --from lonn_2026-01.csv
      generate run loenn lonn_2026-01.csv
      generate plan
    """


def main() -> None:
    # Start-up makes many objects and little garbage. Collecting less often saves 5% of a small check.
    gc.set_threshold(50_000, 20, 20)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin as it loads
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        generate(prog_name="generate")
    finally:
        gc.freeze()  # skips the last collection before the exit, which takes a tenth of a small check
