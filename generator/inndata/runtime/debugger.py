"""pdb in the child, whose own streams belong to the processor. It talks to the user through a connection."""

import logging
import os
import sys
import traceback
from multiprocessing.connection import Client
from typing import TYPE_CHECKING, Any

from inndata.contract.settings import variable_name

if TYPE_CHECKING:
    from pdb import Pdb

ADDRESS_VARIABLE = variable_name("debugger_address")
KEY_VARIABLE = variable_name("debugger_key")


class _Terminal:
    """Sends text to be shown, or None to ask for a line."""

    def __init__(self) -> None:
        key = bytes.fromhex(os.environ[KEY_VARIABLE])
        self._connection = Client(os.environ[ADDRESS_VARIABLE], authkey=key)

    def write(self, text: str) -> None:
        self._connection.send(text)

    def flush(self) -> None:
        """Nothing is buffered."""

    def readline(self) -> str:
        self._connection.send(None)
        return str(self._connection.recv())


class Debugger:
    """Takes over `breakpoint()` as soon as it is made."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._terminal: Any = _Terminal()
        sys.breakpointhook = self._stop_in_caller

    def _new_pdb(self) -> "Pdb":
        from pdb import Pdb

        return Pdb(stdin=self._terminal, stdout=self._terminal, nosigint=True, readrc=False)

    def _stop_in_caller(self, *_: object, **__: object) -> None:
        self._new_pdb().set_trace(sys._getframe(1))

    def stop_at_failure(self, error: BaseException) -> None:
        """Starts in the script's last frame, since that is where the user's variables are."""
        from bdb import BdbQuit

        if isinstance(error, BdbQuit):
            return
        self._terminal.write("".join(traceback.format_exception_only(error)))
        files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        steps_up = next((n for n, file in enumerate(reversed(files)) if file.startswith(self._folder)), 0)
        debugger = self._new_pdb()
        if steps_up:
            debugger.rcLines.append(f"up {steps_up}")
        debugger.reset()
        debugger.interaction(None, error.__traceback__)


def start_debugger(folder: str) -> Debugger | None:
    """Returns None unless the user has asked for the debugger. A `breakpoint()` then only warns."""
    if ADDRESS_VARIABLE in os.environ:
        return Debugger(folder)
    sys.breakpointhook = lambda *_, **__: logging.warning("breakpoint() stops only in `generate run --pdb`.")
    return None
