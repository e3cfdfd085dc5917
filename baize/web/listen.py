"""The address that the service listens on."""

import socket

from baize.errors import Invalid


def require_free(listen: str) -> None:
    host, _, port = listen.rpartition(":")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host.strip("[]"), int(port)), family=family).close()
    except OSError as error:
        raise Invalid(f"listen: {listen} cannot be used: {error.strerror}.") from None
    except (ValueError, OverflowError):
        raise Invalid("listen: write HOST:PORT, such as 127.0.0.1:8080.") from None
