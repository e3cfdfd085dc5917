"""`baize demo`, as a visitor starts it."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

from dotenv import dotenv_values

from tests.harness import Client
from tests.stub import free_port


@contextmanager
def running_demo(folder):
    listen = f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "baize", "demo", "--listen", listen, "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            assert any("Ctrl-C" in line for line in process.stdout)
            variables = dotenv_values(folder / ".env")
            client = Client(f"http://{listen}", variables["BAIZE_ADMIN_TOKEN"])
            client.desk = f"http://127.0.0.1:{variables['DEMO_PORT']}"
            yield client
        finally:
            os.killpg(process.pid, signal.SIGKILL)
