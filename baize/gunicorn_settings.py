"""How `baize serve` runs gunicorn."""

worker_class = "gevent"
worker_connections = 10_000  # Open streams count against this.
keepalive = 5
timeout = 120
graceful_timeout = 120  # Longer than a call's deadline, so that a write in flight can finish.
loglevel = "warning"
control_socket_disable = True  # It would leave a folder in the user's home.
