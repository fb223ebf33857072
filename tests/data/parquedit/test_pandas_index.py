"""pandas keeps an index of evenly spaced numbers in a file's metadata alone."""

import pandas as pd
import pyarrow as pa
import pytest

from inndata import ParquEdit


def by_year(years):
    return pd.DataFrame({"aar": years, "folk": [year - 2000 for year in years]}).set_index("aar")


@pytest.mark.parametrize("given_as", ["file", "files", "arrow"])
def test_an_index_of_years_is_a_column_of_the_table(tmp_path, given_as):
    years = [2020, 2021, 2022]
    by_year(years).to_parquet(tmp_path / "a.parquet")
    source = pa.table(by_year(years)) if given_as == "arrow" else str(tmp_path / "*.parquet")
    if given_as == "files":
        by_year([2023, 2025, 2026]).to_parquet(tmp_path / "b.parquet")  # this index is a real column
        years += [2023, 2025, 2026]
    tables = ParquEdit.local(tmp_path / "tables")
    tables.create_table("folk", source, "produkt", ["aar"], fill=True)
    rows = tables.view("folk")
    assert sorted(zip(rows["aar"], rows["folk"], strict=True)) == [(year, year - 2000) for year in years]
