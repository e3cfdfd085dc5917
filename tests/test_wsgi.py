import resource
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit


def test_a_low_soft_limit_on_open_files_does_not_limit_connections(launch):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        baize = launch()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    with ExitStack() as held:
        for _ in range(300):
            connection = socket.create_connection(("127.0.0.1", urlsplit(baize.url).port), timeout=30)
            held.enter_context(connection).sendall(b"GET /healthz HTTP/1.1\r\nHost: baize\r\n\r\n")
        baize.get("/v0/runs")
        assert baize.workers()[0].num_fds() > 256
