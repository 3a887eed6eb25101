"""A SOCKS5 or HTTP proxy that wants a login, and leads every connection to one loopback port."""

import base64
import select
import socket
import threading
from contextlib import suppress
from http.client import parse_headers
from socketserver import StreamRequestHandler, ThreadingTCPServer


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, scheme, to_port, tls=None):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.scheme, self.to_port = scheme, to_port
        self.url = f"{scheme}://me:p%40ss@127.0.0.1:{self.server_address[1]}"
        # The login and the host of each connection.
        self.asked = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Tunnel(StreamRequestHandler):
    def handle(self):
        self.server.asked.append(self._socks() if self.server.scheme == "socks5" else self._http())
        near = self.connection
        with socket.create_connection(("127.0.0.1", self.server.to_port)) as far, suppress(OSError):
            while data := (source := select.select([near, far], [], [])[0][0]).recv(2**16):
                (far if source is near else near).sendall(data)

    def _http(self):
        _, address, _ = self.rfile.readline().decode().split()
        login = parse_headers(self.rfile)["Proxy-Authorization"].removeprefix("Basic ")
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return base64.b64decode(login).decode(), address.rpartition(":")[0]

    def _socks(self):
        """RFC 1928 and 1929. The host must come as a name."""
        self._counted(skip=1)
        self.wfile.write(b"\5\2")
        login = f"{self._counted(skip=1)}:{self._counted()}"
        self.wfile.write(b"\1\0")
        host = self._counted(skip=4)
        self.rfile.read(2)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        return login, host

    def _counted(self, skip=0):
        return self.rfile.read(self.rfile.read(skip + 1)[-1]).decode()
