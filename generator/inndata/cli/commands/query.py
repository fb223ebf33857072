from pathlib import Path

import click

from inndata.cli.backends.choice import CommandWithBackend, choose_backend
from inndata.cli.chosen_sources import choose_sources
from inndata.cli.options import format_option, local_option
from inndata.contract.errors import UsageError
from inndata.repo.location import locate


@click.command(cls=CommandWithBackend)
@click.argument("path", type=click.Path(path_type=Path))
@click.argument("sql")
@local_option
@format_option("text", "json")
def query(path: Path, sql: str, local: str | None, form: str) -> None:
    """Query the declared source or the import at PATH.

    Each table of a declared source has its name, and holds the current deliveries. In an import,
    `all_files` has the rows of all its files, and `import_logs` says how each file went.

    \b
    Examples:
      generate query loenn "SELECT * FROM loenn" --local
      generate query trafikk "SELECT * FROM all_files" --local
    """
    from inndata.cli.output import rows

    if not sql.strip("; \n"):
        raise UsageError("The query is empty.", 'Give one, such as "SELECT * FROM all_files".')
    location = locate(path)
    with_tables = [
        chosen
        for chosen in choose_sources(location)
        if chosen.source.is_import or chosen.source.behaviour.tables
    ]
    if len(with_tables) != 1:
        raise UsageError(
            f"{path} has {len(with_tables) or 'no'} imports or declared sources.",
            "Name one source that has `tables`, or one import, as in `generate query loenn SQL`.",
        )
    (chosen,) = with_tables
    with choose_backend(location, local) as backend:
        if chosen.source.is_import:
            result = backend.query(chosen, sql)
        else:
            from inndata.data.series.query import query_tables

            prefix = chosen.settings.infrastructure.folder_prefix
            result = query_tables(backend.product_bucket(chosen), prefix, chosen.source.behaviour, sql)
    for line in rows.as_json(result) if form == "json" else rows.as_text(result):
        click.echo(line)
