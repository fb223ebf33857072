from pathlib import Path

import click

from inndata.cli.buckets import local_buckets, project_of
from inndata.cli.check_gate import chosen_sources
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
    chosen = [each for each in chosen_sources(location) if each.source.is_import]
    if len(chosen) != 1:
        raise UsageError(
            f"{path} has {len(chosen) or 'no'} imports.",
            f"Give one's folder, as {names.IMPORTS_FOLDER}/<team>-<env>/<name>.",
        )
    if local is None:
        from inndata.data.fileimport.bigquery import BigQuery

        result = BigQuery(project_of(chosen[0]), chosen[0].source.stored_name).query(sql)
    else:
        from inndata.data.fileimport import embedded

        with local_buckets(location, local) as store:
            result = embedded.query(
                store.root.resolve() / chosen[0].settings.product_bucket, chosen[0].source.stored_name, sql
            )
    for line in rows.as_json(result) if form == "json" else rows.as_text(result):
        click.echo(line)
