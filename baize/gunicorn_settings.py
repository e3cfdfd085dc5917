"""How `baize serve` runs gunicorn."""

import gc

worker_class = "gevent"
worker_connections = 10_000  # Open streams count against this.
keepalive = 5
timeout = 120
graceful_timeout = 120  # Longer than a call's deadline, so that a write in flight can finish.
loglevel = "warning"
control_socket_disable = True  # It would leave a folder in the user's home.


def pre_fork(master: object, worker: object) -> None:
    gc.freeze()  # Or a worker's collections would write to, and so copy, all the pages of the master.
