"""The `main` of every import."""

import logging
import os
import time

from inndata.cloud.storage import CloudStorage
from inndata.contract import imports
from inndata.contract.errors import DataError, FinalError
from inndata.contract.identity import mask
from inndata.contract.settings import ProcessorSettings, variable_name
from inndata.data.fileimport import embedded
from inndata.data.fileimport.options import WHERE, bucket_options
from inndata.data.fileimport.staging import stage
from inndata.state.import_log import ImportLog


def main(source_file: str) -> None:
    settings, store = ProcessorSettings.from_variables(os.environ), CloudStorage()
    deadline, project = (
        time.time() + settings.config.timeout_seconds,
        os.environ.get(imports.PROJECT_VARIABLE),
    )
    name = source_file.removeprefix(f"gs://{settings.source_bucket}/")
    table = imports.table_name(name)
    try:
        options = bucket_options(store, settings.source_bucket)
        staged = stage(source_file, name, options, f"gs://{settings.product_bucket}/{table}.parquet")
        if project:
            from inndata.data.fileimport.bigquery import BigQuery

            BigQuery(project, settings.source, deadline).load(staged, table, name)
        else:
            embedded.remember(store, settings.product_bucket, staged.columns)
    except DataError as error:
        remedy = error.remedy.replace("`delimiter`", "`field_delimiter`")
        raise FinalError(error.problem, f"{remedy} {WHERE}" if "option `" in remedy else remedy) from error
    ImportLog(settings, store, project).add(
        mask(name), int(os.environ[variable_name("generation")]), staged.rows
    )
    logging.info("%s is the table %s.", name, table)
