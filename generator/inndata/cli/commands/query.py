from pathlib import Path

import click

from inndata.cli.backends.choice import choose_backend
from inndata.cli.chosen_sources import choose_sources
from inndata.cli.options import format_option, local_option
from inndata.contract import names
from inndata.contract.errors import UsageError
from inndata.repo.location import locate


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.argument("sql")
@local_option
@format_option("text", "json")
def query(path: Path, sql: str, local: str | None, form: str) -> None:
    """Query the import at PATH, in BigQuery or on this machine.

    `all_files` has the rows of all its files, and `import_logs` says how each file went.

    \b
    Example:
      generate query automation/file-import/dapla-example-test/trafikk "SELECT * FROM all_files" --local
    """
    from inndata.cli.output import rows

    if not sql.strip("; \n"):
        raise UsageError("The query is empty.", 'Give one, such as "SELECT * FROM all_files".')
    location = locate(path)
    imports = [chosen for chosen in choose_sources(location) if chosen.source.is_import]
    if len(imports) != 1:
        raise UsageError(
            f"{path} has {len(imports) or 'no'} imports.",
            f"Give one's folder, as {names.IMPORTS_FOLDER}/<team>-<env>/<name>.",
        )
    with choose_backend(location, local) as backend:
        result = backend.query(imports[0], sql)
    for line in rows.as_json(result) if form == "json" else rows.as_text(result):
        click.echo(line)
