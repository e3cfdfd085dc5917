"""Why a request got no answer, in words that are safe to show."""

import socket
import ssl
from http.client import BadStatusLine

from urllib3.exceptions import DecodeError


class Unreachable(Exception):
    """The message names only the origin, since a path, a query or a header may hold a secret."""


class NotSent(Unreachable):
    """No byte of the request left this process."""


class Lost(Unreachable):
    """The request may have arrived and taken effect."""


class Overdue(Exception):
    """A deadline passed. Libraries catch TimeoutError and carry on; they let this through."""


def reason(error: BaseException) -> str:
    """Never the exception's own text, which may quote the request or the reply."""
    match error:
        case Overdue() | TimeoutError():
            return "it timed out"
        case socket.gaierror():
            return "the host name does not resolve"
        case ConnectionRefusedError():
            return "the connection was refused"
        case ssl.SSLCertVerificationError():
            detail = error.verify_message.rstrip(".")
            return f"its TLS certificate is not trusted ({detail}); for a private authority, set tls.ca_file"
        case ConnectionError() | ssl.SSLEOFError():
            return "the connection was closed"
        case ssl.SSLError():
            detail = (error.reason or "no reason given").lower().replace("_", " ")
            return f"TLS failed ({detail}); check the URL's scheme and the tls settings"
        case BadStatusLine():
            return "the answer is not HTTP; check the URL's scheme and port"
        case DecodeError():
            return "the answer does not match its Content-Encoding"
        case OSError():
            return error.strerror or str(error)
    return reason(error.__cause__) if error.__cause__ else "the answer is malformed"
