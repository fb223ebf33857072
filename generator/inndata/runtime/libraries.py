"""What the libraries in the image need to reach gs:// through the gateway, and to run in a forked child."""

import functools
import logging
import os
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook

from inndata.contract.errors import FinalError

# A listing that gcsfs remembered would lack what another library has written since, or give its old size.
_GCSFS_OPTIONS = '{"token": "anon", "use_listings_cache": false}'

LIBRARY_VARIABLES = {
    # Else gcsfs asks over gRPC what kind each bucket is, which a source's grants do not allow.
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    # Its newer read-ahead takes up to 256 MiB, and logs errors about its own tasks, which would raise alerts.
    "USE_EXPERIMENTAL_ADAPTIVE_PREFETCHING": "false",
    "GCSFS_NO_TELEMETRY": "1",
    # The libraries talk to the gateway, over plain HTTP on loopback. It has the credentials.
    "GOOGLE_SKIP_SIGNATURE": "true",
    "GOOGLE_ALLOW_HTTP": "true",
    "FSSPEC_GCS": _GCSFS_OPTIONS,
    "FSSPEC_GS": _GCSFS_OPTIONS,
}

_inherited_connections: list[Any] = []


def adapt_for_all_children() -> None:
    """Sets up the libraries in the fork server. Each hook runs now, or else when its library is imported."""
    for chatty in ("fsspec", "gcsfs"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    register_post_import_hook(_refuse_appends, "gcsfs.core")


def adapt_for_this_child() -> None:
    """Sets up what must not be shared. Each hook runs now if its library is loaded, or else on import."""
    register_post_import_hook(lambda random: random.seed(), "numpy.random")  # or each child draws the same
    register_post_import_hook(_adapt_duckdb, "duckdb")
    # With its own credential provider, polars would ignore the gateway's address.
    register_post_import_hook(lambda pl: pl.Config.set_default_credential_provider(None), "polars")


def _refuse_appends(gcsfs_core: ModuleType) -> None:
    """Asked to append, gcsfs overwrites the object, and only warns.

    So its public `open` is wrapped. A subclass that is registered with fsspec would miss dapla and each
    `GCSFileSystem()` of the script's, a script can silence the warning, and the gateway sees a plain upload.
    """
    open_file = gcsfs_core.GCSFileSystem.open

    @functools.wraps(open_file)
    def open_unless_appending(files: Any, path: str, mode: str = "rb", *others: Any, **options: Any) -> Any:
        if "a" in mode and files.isfile(path) and files.size(path):
            raise FinalError(
                f"The script appends to {files.unstrip_protocol(path)}, but Cloud Storage would replace "
                "what it holds.",
                "Write it whole with the mode 'w', after reading the rows that should stay. "
                "To write in pieces, open it once with gcsfs, and give that file to each call.",
            )
        return open_file(files, path, mode, *others, **options)

    gcsfs_core.GCSFileSystem.open = open_unless_appending


def _adapt_duckdb(duckdb: ModuleType) -> None:
    """DuckDB's own way to gs:// needs a download and an HMAC key, so each connection gets gcsfs.

    DuckDB has no setting or hook for new connections, and ignores fsspec's registry. So `connect` is wrapped.
    """

    def with_gcsfs(connection: Any) -> Any:
        from gcsfs import GCSFileSystem

        if not connection.filesystem_is_registered("gs"):
            connection.register_filesystem(GCSFileSystem(use_listings_cache=False))
        return connection

    connect = duckdb.connect
    vars(duckdb)["connect"] = functools.wraps(connect)(
        lambda *a, **options: with_gcsfs(connect(*a, **options))
    )
    # The connection from before the fork would give each child the same random() and uuid(). A cursor has
    # a generator of its own, but it is closed if nothing refers to its connection.
    _inherited_connections.append(duckdb.default_connection())
    duckdb.set_default_connection(with_gcsfs(duckdb.default_connection().cursor()))
    if proxy := os.environ.get("HTTP_PROXY"):  # that connection was made before the variable was set
        duckdb.execute(f"SET http_proxy = {duckdb.ConstantExpression(proxy)}")
