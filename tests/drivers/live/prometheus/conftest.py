"""A real Prometheus on loopback, and small HTTP servers to stand before and behind it."""

import json
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cluster.binaries import install_programs
from tests.cluster.control_plane import LOOPBACK, free_port, until
from tests.drivers.live.prometheus.series import exposition
from tests.skipping import skipped_if_unavailable


@pytest.fixture(scope="session")
def serve():
    """`serve(answer)` gives an address. `answer(request)` returns a status, headers and a body."""
    with ExitStack() as stack:

        def start(answer):
            class Handler(BaseHTTPRequestHandler):
                def do_GET(self):
                    status, headers, body = answer(self)
                    self.send_response_only(status)
                    for header in headers.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(body)

            server = stack.enter_context(ThreadingHTTPServer((LOOPBACK, 0), Handler))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            stack.callback(server.shutdown)
            return f"{LOOPBACK}:{server.server_port}"

        yield start


def _get(address, path):
    connection = HTTPConnection(address, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, {}, response.read()
    finally:
        connection.close()


@pytest.fixture(scope="session")
def start_prometheus(tmp_path_factory):
    """`start_prometheus(*targets)` gives the address of a server that has scraped them."""
    with skipped_if_unavailable():
        program = install_programs("prometheus", "prometheus") / "prometheus"
    with ExitStack() as stack:

        def start(*targets):
            folder, address = tmp_path_factory.mktemp("prometheus"), f"{LOOPBACK}:{free_port()}"
            job = {"job_name": "all", "scrape_interval": "2s"}
            config = {"scrape_configs": [job | {"static_configs": [{"targets": targets}]}]}
            (folder / "prometheus.yml").write_text(json.dumps(config))
            log = stack.enter_context((folder / "log").open("w"))
            argv = [program, f"--web.listen-address={address}"]
            process = stack.enter_context(subprocess.Popen(argv, cwd=folder, stderr=log))
            stack.callback(process.kill)

            def scraped():
                with suppress(OSError):
                    status, _, body = _get(address, "/api/v1/query?query=up==1")
                    return status == 200 and len(json.loads(body)["data"]["result"]) == len(targets)

            until(scraped, what="Prometheus")
            return address

        yield start


@pytest.fixture(scope="session")
def prometheus(start_prometheus, serve):
    began_s = int(time.time()) - 600
    return start_prometheus(serve(lambda _: (200, {}, exposition(began_s).encode())))


@pytest.fixture(scope="session")
def guarded(prometheus, serve):
    """`guarded(headers)` gives the address of a proxy that wants them, and echoes wrong ones."""

    def start(wanted):
        def answer(request):
            if all(request.headers[name] == value for name, value in wanted.items()):
                return _get(prometheus, request.path.removeprefix("/prefix"))
            return 401 if "Authorization" in wanted else 403, {}, bytes(request.headers)

        return serve(answer)

    return start
