"""Servers that misbehave below the level of HTTP messages, and certificates for those that do not."""

import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import trustme

from baize.outbound.tls import Tls


@contextmanager
def raw_server(talk):
    """`talk(connection)` runs in a thread for each connection. Yields host:port."""

    def serve(connection):
        with connection, suppress(OSError):
            talk(connection)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


class Authority:
    def __init__(self, folder):
        self.ca = trustme.CA()
        self.folder = folder
        self.ca.cert_pem.write_to_path(folder / "ca.pem")
        self.trusting = Tls(ca_file=folder / "ca.pem")

    def server(self, name="127.0.0.1", mutual=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.ca.issue_cert(name).configure_cert(context)
        if mutual:
            self.ca.configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def client(self):
        issued = self.ca.issue_cert("client.test")
        files = {"cert_file": self.folder / "client.pem", "key_file": self.folder / "client.key"}
        issued.cert_chain_pems[0].write_to_path(files["cert_file"])
        issued.private_key_pem.write_to_path(files["key_file"])
        return self.trusting.model_copy(update=files)
