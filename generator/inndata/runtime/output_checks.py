"""Reads an attempt's outputs back from the gateway, in the child, and has each of them checked."""

import io
import json
import os
from http.client import HTTPConnection
from typing import Any
from urllib.parse import quote, urlsplit

from inndata.config.behaviour import running_behaviour
from inndata.contract import limits, names
from inndata.contract.errors import DataError, FinalError, InndataError
from inndata.contract.settings import variable_name


class _Gateway:
    """A plain client, since the script may have left its libraries in any state."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._connection = HTTPConnection(parts.netloc)
        self._root = parts.path

    def get(self, path: str, headers: dict[str, str] | None = None) -> bytes:
        self._connection.request("GET", f"{self._root}/{path}", headers=headers or {})
        response = self._connection.getresponse()
        content = response.read()
        if response.status >= 300:
            raise InndataError(
                f"An output could not be read back to be checked ({response.status}).", "Try again."
            )
        return content


class _HeldOutput(io.RawIOBase):
    """An output that waits in the gateway. Each read is one request."""

    def __init__(self, gateway: _Gateway, path: str, size: int) -> None:
        self._gateway = gateway
        self._path = path
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        stop = self._size if size < 0 else min(start + size, self._size)
        if start >= stop:
            return b""
        self._position = stop
        return self._gateway.get(self._path, {"Range": f"bytes={start}-{stop - 1}"})

    def readinto(self, buffer: Any) -> int:
        block = self.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)


def check_outputs(gateway_url: str, input_url: str) -> list[int | None]:
    """Ends the attempt's writing, and checks each output. Returns their rows, in the order of their names."""
    gateway, bucket = _Gateway(gateway_url), os.environ[variable_name("product_bucket")]
    allowed = running_behaviour().allow_identity_numbers
    outputs = json.loads(gateway.get(names.SEAL_PATH))
    if not outputs:
        return []
    from inndata.data.outputs.checking import check_names, check_output  # Arrow is slow to import

    rows = []
    try:
        check_names([output["name"] for output in outputs], input_url, allowed)
        for output in outputs:
            name, size = output["name"], output["size"]
            held = _HeldOutput(gateway, f"{bucket}/{quote(name)}", size)
            stream = (
                io.BytesIO(held.read(size)) if size <= limits.MIB else io.BufferedReader(held, limits.MIB)
            )
            rows.append(check_output(stream, f"gs://{bucket}/{name}", output["is_guarded"] or allowed))
    except DataError as error:
        raise error.recast(FinalError) from None
    return rows
