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
    loop = _Loop()
    # Straight into it: were others to run first, one of them might start a second loop.
    gevent.get_hub().loop.run_callback(gevent.getcurrent().switch)
    loop.runner.switch()
    return loop


class _Loop(asyncio.SelectorEventLoop):
    """asyncio takes a loop to be awake whenever its thread runs. This one sleeps while other greenlets do."""

    def __init__(self) -> None:
        super().__init__()
        self.runner = gevent.Greenlet(self.run_forever)

    def call_soon(self, *call: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
        schedule = super().call_soon if gevent.getcurrent() is self.runner else self.call_soon_threadsafe
        return schedule(*call, **options)
