"""Serves a FolderStore on loopback, from a thread of its own.

Any user of the machine can connect to a loopback port. So each client gets an address with a secret in its
path, which also tells the server what that client may do.
"""

import asyncio
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from aiohttp import web

from inndata.contract import limits
from inndata.contract.access import Grant
from inndata.gateway import json_api, metadata, xml_api
from inndata.gateway.client_session import ClientSession, RefusedError
from inndata.gateway.folder_store import FolderStore

_LARGEST_SINGLE_REQUEST = 512 * limits.MIB  # libraries send larger files in pieces, which are streamed


class StorageServer:
    def __init__(self, store: FolderStore) -> None:
        self._store = store
        self._sessions: dict[str, ClientSession] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    async def _start(self) -> None:
        application = web.Application(client_max_size=_LARGEST_SINGLE_REQUEST)
        application.router.add_route("*", r"/{path:[\s\S]*}", self.answer)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=1, auto_decompress=False)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.host = f"127.0.0.1:{self._runner.addresses[0][1]}"

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def metadata_host(self) -> str:
        return f"{self.host}/metadata"

    @contextmanager
    def admit(
        self, grants: Sequence[Grant], working_on: tuple[str, str, str] | None = None
    ) -> Iterator[ClientSession]:
        """Opens a session for one client. Its `url` works until the block ends."""
        secret = secrets.token_hex(16)
        session = self._sessions[secret] = ClientSession(self._store, grants, working_on)
        session.url = f"http://{self.host}/{secret}"
        try:
            yield session
        finally:
            del self._sessions[secret]
            self._loop.call_soon_threadsafe(session.end)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        secret, _, path = request.raw_path.partition("?")[0][1:].partition("/")
        if secret == "metadata":
            return metadata.answer(path)
        json_path = json_api.PATH.fullmatch(path)
        try:
            if (session := self._sessions.get(secret)) is None:
                raise RefusedError(
                    403, "Forbidden: this address is for the scripts that `generate run` starts."
                )
            return await (
                json_api.answer(session, request, json_path)
                if json_path
                else xml_api.answer(session, request, path)
            )
        except RefusedError as refusal:
            status, message = refusal.status, str(refusal)
        except ConnectionError:
            return web.Response(status=499)  # the script has ended, or was stopped
        except (OSError, ValueError, LookupError) as error:
            status, message = 400, f"The local bucket could not do this: {error}"
        if not json_path:
            return xml_api.document("Error", [("Code", str(status)), ("Message", message)], status)
        error_body: dict[str, Any] = {"code": status, "message": message, "errors": [{"message": message}]}
        return web.json_response({"error": error_body}, status=status)
