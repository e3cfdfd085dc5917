"""The WSGI entry: starts the service in a gunicorn worker and stops it with that worker, without hooks."""

import resource
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

import gevent
from flask import Flask
from gevent import monkey
from gevent.event import Event
from gunicorn.arbiter import Arbiter
from gunicorn.workers.base import Worker

from baize.errors import Refusal, Unavailable

OPEN_FILES = 65536


def boot() -> Flask:
    # A worker installs its signal handlers before it imports the app. The master of a preloaded app has not.
    worker = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    if not isinstance(worker, Worker) or not monkey.is_module_patched("socket"):
        _refuse("Run `baize serve`, or gunicorn with `-k gevent` and without `--preload`.")

    from baize import config, service  # Only now: importing `ssl` before gevent patches it breaks HTTPS.

    _allow_open_files()
    cleanup = ExitStack()
    try:
        app, stop = service.start(config.load(), cleanup)
    except Unavailable as fault:  # A full disk or a lock passes, and the other workers must outlive it.
        print(f"This worker cannot start yet. {fault.message}", file=sys.stderr, flush=True)
        gevent.sleep(2)
        sys.exit(1)
    except Refusal as refusal:
        _refuse(refusal.message)
    _stop_with(worker, stop, cleanup)
    return app


def _allow_open_files() -> None:
    """Each run in flight and each stream holds a socket, and the usual soft limit is only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):  # A kernel may allow less than the hard limit says.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _stop_with(worker: Any, stop: Callable[[], None], cleanup: ExitStack) -> None:
    """gunicorn waits for connections only. This also drains runs, as soon as the worker is told to go."""
    serve, exiting = worker.run, Event()

    def watch() -> None:
        while worker.alive and not exiting.wait(0.25):
            pass
        stop()

    def serve_then_drain() -> None:
        watcher = gevent.spawn(watch)
        try:
            serve()
        finally:
            exiting.set()
            while not gevent.wait([watcher], timeout=1):
                worker.tmp.notify()  # Or the master takes the wait for a hang.
            cleanup.close()

    worker.run = serve_then_drain


def _refuse(message: str) -> NoReturn:
    print(f"Baize cannot start. {message}", file=sys.stderr, flush=True)
    sys.exit(Arbiter.WORKER_BOOT_ERROR)  # Any other status has the master start the worker again, for ever.


app = boot()
