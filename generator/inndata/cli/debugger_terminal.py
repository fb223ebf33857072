"""`run --pdb`: connects the debugger in each child to this terminal."""

import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Listener

import click

from inndata.runtime.debugger import ADDRESS_VARIABLE, KEY_VARIABLE


@contextmanager
def debugger_terminal() -> Iterator[dict[str, str]]:
    """Yield the variables with which a child finds the terminal. It serves one child at a time."""
    key = secrets.token_bytes(16)
    with Listener(authkey=key) as listener:
        threading.Thread(target=_serve, args=[listener], daemon=True).start()
        yield {ADDRESS_VARIABLE: str(listener.address), KEY_VARIABLE: key.hex()}


def _serve(listener: Listener) -> None:
    with suppress(OSError):  # the listener was closed
        while True:
            with suppress(EOFError, ConnectionError, AuthenticationError), listener.accept() as child:
                while True:
                    if (text := child.recv()) is None:
                        child.send(sys.stdin.readline())
                    else:
                        click.echo(text, nl=False)
