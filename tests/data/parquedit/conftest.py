import os
from contextlib import ExitStack
from itertools import count

import fsspec
import pandas as pd
import pytest

from inndata import ParquEdit
from inndata.contract.access import Grant
from tests.support.cloud import PRODUCT, Cloud
from tests.support.postgres import Postgres

_numbers = count()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


class Place(ExitStack):
    """A catalogue, which child processes find too. "gcs" is PostgreSQL with the loopback bucket."""

    def __init__(self, kind, folder, request):
        super().__init__()
        self.kind, self.folder = kind, folder / "Ola's tabeller"
        self.data = str(self.folder / "data")
        self.patch = self.enter_context(pytest.MonkeyPatch.context())
        for name in list(os.environ):
            if name.startswith(("INNDATA_PARQUEDIT", "DAPLA_", "PG")):
                self.patch.delenv(name)
        if kind != "sqlite":
            self.server = request.getfixturevalue("postgres")
            self.database = self.server.new_database()
            if kind == "gcs":
                self._use_bucket(self.enter_context(Cloud(folder)))
            self.patch.setenv("INNDATA_PARQUEDIT_CATALOG", self.server.address(self.database))
            self.patch.setenv("INNDATA_PARQUEDIT_DATA", self.data)

    def _use_bucket(self, cloud):
        for name, value in cloud.environment([Grant("storage.objectUser", PRODUCT)]).items():
            self.patch.setenv(name, value)
        for protocol in ("gs", "gcs"):  # fsspec read its variables when it was imported
            self.patch.setitem(fsspec.config.conf, protocol, {"token": "anon"})
        self.callback(fsspec.get_filesystem_class("gs").clear_instance_cache)
        cloud.store.write(PRODUCT, "README", b"")
        self.data = f"gs://{PRODUCT}/.parquedit_data"

    def open(self):
        return self.enter_context(ParquEdit.local(self.folder) if self.kind == "sqlite" else ParquEdit())

    def files(self, below=""):
        return fsspec.url_to_fs(self.data, use_listings_cache=False)[0].find(f"{self.data}/{below}")


@pytest.fixture
def new_place(request, tmp_path):
    with ExitStack() as stack:
        yield lambda kind: stack.enter_context(Place(kind, tmp_path, request))


@pytest.fixture(scope="module", params=["sqlite", "gcs"])
def place(request, tmp_path_factory):
    """Shared by a module's tests, since opening a catalogue costs more than most of them."""
    with Place(request.param, tmp_path_factory.mktemp("place"), request) as place:
        yield place


@pytest.fixture(scope="module")
def con(place):
    return place.open()


@pytest.fixture(scope="module")
def other(place):
    """A colleague's connection."""
    return place.open()


@pytest.fixture
def name():
    return f"table_{next(_numbers)}"


@pytest.fixture
def units():
    return pd.DataFrame({"id": ["A", "B", "C"], "n": [1, 2, 3], "status": "NY"})


@pytest.fixture
def t(con, name, units):
    """The name of a table of `units`, in which each row's rowid is its position."""
    con.create_table(name, units, "produkt", ["id"], fill=True)
    return name
