"""The `mcp` package is written for asyncio, and a worker runs gevent. This is where the two meet."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import gevent

T = TypeVar("T")


def start(work: Coroutine[Any, Any, T]) -> "Future[T]":
    """From a greenlet. Waiting for the future blocks that greenlet alone."""
    return asyncio.run_coroutine_threadsafe(work, _loop())


async def blocking(step: Callable[[], T], *, interruptible: bool = True) -> T:
    """From a coroutine: runs the step in a greenlet of its own, so that the loop goes on."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(step())
        except Exception as error:
            outcome.set_exception(error)

    greenlet = gevent.spawn(run)
    try:
        return await asyncio.wrap_future(outcome)
    finally:
        if interruptible:
            greenlet.kill(block=False)


def _loop() -> asyncio.AbstractEventLoop:
    """A thread has at most one running loop, and all its greenlets see that one."""
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    loop = asyncio.new_event_loop()
    # Straight into it: were others to run first, one of them might start a second loop.
    runner = gevent.Greenlet(loop.run_forever)
    gevent.get_hub().loop.run_callback(gevent.getcurrent().switch)
    runner.switch()
    return loop
