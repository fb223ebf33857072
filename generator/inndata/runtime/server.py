"""The Cloud Run service: takes Pub/Sub's pushes, one at a time."""

import asyncio
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from aiohttp import web

from inndata.cloud.api import CloudError
from inndata.contract import limits
from inndata.contract.errors import InndataError
from inndata.contract.identity import mask
from inndata.runtime.processor import Verdict
from inndata.runtime.waiting import Dispatcher
from inndata.state.events import Event, Message, pushed_event

# Pub/Sub drops a message on 204, and delivers it again after any of the others.
_STATUS = {Verdict.SETTLED: 204, Verdict.BUSY: 409, Verdict.RETRY: 503}


def verdict_on(dispatcher: Dispatcher, event: Message) -> Verdict:
    """Handles an event, and never raises: an error is logged, and the event is delivered again."""
    log = dispatcher.processor.log.about(
        object=mask(event.name) if isinstance(event, Event) else "", attempt=0
    )
    try:
        return dispatcher.handle(event)
    except InndataError as error:
        is_temporary = isinstance(error, CloudError) and error.status not in (401, 403, 404)
        log.write("WARNING" if is_temporary else "ERROR", str(error))
    except Exception:
        log.write("ERROR", f"This is a fault in Inndata. Please report it.\n{traceback.format_exc()}")
    return Verdict.RETRY


async def serve(
    dispatcher: Dispatcher,
    host: str,
    port: int,
    stop_script: Callable[[float], None],
    clean_up: Callable[[], None],
) -> None:
    """Answers pushes until SIGTERM comes."""
    processor = dispatcher.processor
    loop, worker = asyncio.get_running_loop(), ThreadPoolExecutor(1)
    stopping = asyncio.Event()

    def work(event: Message) -> Verdict:
        if stopping.is_set():
            return Verdict.RETRY
        try:
            return verdict_on(dispatcher, event)
        finally:
            clean_up()

    async def push(request: web.Request) -> web.Response:
        try:
            event = pushed_event(await request.json())
        except (LookupError, TypeError, ValueError) as error:
            message = (
                f"A message that names no file was dropped ({error!r}). Send them with `generate trigger`."
            )
            processor.log.write("ERROR", message)
            event = None
        verdict = await loop.run_in_executor(worker, work, event) if event else Verdict.SETTLED
        return web.Response(status=_STATUS[verdict])

    def warm_up() -> None:
        with suppress(InndataError):  # the first push meets the same error, and logs it
            processor.warm_up()

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    application = web.Application()
    application.router.add_post("/", push)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=limits.SHUTDOWN_GRACE_SECONDS + 3)
    await runner.setup()
    # Cloud Run gives extra CPU until the port opens, and next to none between requests.
    await loop.run_in_executor(worker, warm_up)
    await web.TCPSite(runner, host, port).start()
    processor.log.about(port=runner.addresses[0][1]).write("INFO", "Ready.")
    await stopping.wait()
    stop_script(limits.SHUTDOWN_GRACE_SECONDS)
    await runner.cleanup()
    worker.shutdown()
