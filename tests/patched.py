"""Runs a script in a process that gevent has patched, as a worker is."""

import subprocess
import sys
import textwrap

PRELUDE = """
from gevent import monkey
monkey.patch_all()
import resource, sys, gevent, gevent.event, gevent.pywsgi
from baize.outbound.http import Http, Lost, Request, Tls
"""


def patched(script, *arguments):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
