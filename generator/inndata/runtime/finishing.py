"""What the child does after `main`: it runs exit handlers and closes files, so that outputs are whole."""

import atexit
import gc
import inspect
import io
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from inndata.contract.errors import FinalError, open_writer_error


def require_finished(returned: object) -> None:
    """Refuses a `main` whose body has not run, because it gave something to await or to loop over."""
    if inspect.isawaitable(returned) or inspect.isgenerator(returned) or inspect.isasyncgen(returned):
        if inspect.iscoroutine(returned):
            returned.close()
        raise FinalError(
            f"main returned a {type(returned).__name__}, so its work was never done.",
            "Do the work before main returns. For a coroutine, call asyncio.run(...) on it.",
        )


def collect_exit_handlers(folder: str) -> list[partial[object]]:
    """Returns a list that gets each function which the code in `folder` gives to `atexit`.

    Python would call them too late, or never. The libraries' handlers are left alone: those close the clients
    that the script's handlers and the checks still need.
    """
    handlers: list[partial[object]] = []
    python_register, python_unregister = atexit.register, atexit.unregister

    def register(function: Callable[..., object], /, *arguments: Any, **options: Any) -> object:
        if not sys._getframe(1).f_code.co_filename.startswith(folder):
            return python_register(function, *arguments, **options)
        handlers.append(partial(function, *arguments, **options))
        return function

    def unregister(function: Callable[..., object]) -> None:
        handlers[:] = [handler for handler in handlers if handler.func != function]
        python_unregister(function)

    vars(atexit).update(register=register, unregister=unregister)
    return handlers


def close_open_files(script_globals: dict[str, Any]) -> None:
    """Closes a file that only a variable of the script keeps open, and refuses any other open writer.

    What else holds a file may hold rows that it has not written yet, so closing the file could cut it short.
    """
    _drop_files(script_globals)
    if "fsspec.spec" not in sys.modules or not _open_writers():
        return
    # The collector closes a file and its wrapper in any order.
    for wrapper in [each for each in gc.get_objects() if type(each) is io.TextIOWrapper]:
        if not wrapper.closed:
            wrapper.flush()
        del wrapper
    gc.collect()
    for file in _open_writers():
        if not gc.is_finalized(file):
            raise open_writer_error(f"gs://{file.path}")
        while not file.closed:  # gcsfs closes a collected file in a thread of its own
            time.sleep(0.005)


def _drop_files(script_globals: dict[str, Any]) -> None:
    """Lets go of the files in the script's variables, and in their lists and dicts, so that they close."""
    for holder in [script_globals, *script_globals.values()]:
        if isinstance(holder, dict):
            for key in [key for key, value in holder.items() if _is_file(value)]:
                del holder[key]
        elif isinstance(holder, list):
            holder[:] = [value for value in holder if not _is_file(value)]


def _is_file(value: object) -> bool:
    # Asking an abstract class about a new type is slow, and each child would have to ask again.
    return hasattr(type(value), "close") and issubclass(type(value), io.IOBase)


def _open_writers() -> list[Any]:
    remote_file = sys.modules["fsspec.spec"].AbstractBufferedFile
    return [each for each in gc.get_objects() if remote_file in type(each).__mro__ and each.writable()]
