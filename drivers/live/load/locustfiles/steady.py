"""Sends GET requests at a fixed rate, each in its own greenlet so that slow ones delay none.

Locust's own HTTP clients silently retry some failed requests, which would hide those failures.
"""

import itertools
import os
import ssl
import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

import gevent
from locust import User, task

_URL = urlsplit(os.environ["TWIN_URL"])
_PATH = (_URL.path or "/") + (f"?{_URL.query}" if _URL.query else "")
_RATE = float(os.environ["TWIN_RATE"])
_TIMEOUT_S = float(os.environ["TWIN_TIMEOUT_SECONDS"])
_KEEP_ALIVE = os.environ["TWIN_KEEP_ALIVE"] == "1"
_FAILING_STATUS = int(os.environ["TWIN_FAILING_STATUS"])
# Certificates are not verified: none names a cluster IP, and these requests hold no secret.
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_TLS.check_hostname, _TLS.verify_mode = False, ssl.CERT_NONE
_idle: list[HTTPConnection] = []


class BadStatusError(HTTPException):
    """The runner knows it by this name."""


class Steady(User):
    @task
    def keep_the_rate(self) -> None:
        start = time.monotonic()
        for sent in itertools.count():
            gevent.sleep(max(0.0, start + sent / _RATE - time.monotonic()))
            gevent.spawn(self._request)

    def _request(self) -> None:
        began, failure = time.monotonic(), None
        try:
            with gevent.Timeout(_TIMEOUT_S, TimeoutError("no answer in time")):
                if (status := _get()) >= _FAILING_STATUS:
                    raise BadStatusError(status)
        except (OSError, HTTPException) as error:
            failure = error
        self.environment.events.request.fire(
            request_type="GET",
            name="/",
            response_time=(time.monotonic() - began) * 1000,
            response_length=0,
            exception=failure,
        )


def _get() -> int:
    if _idle:
        try:
            return _exchange(_idle.pop())
        except ConnectionError:
            # The server closed the idle connection. That is normal, so try a new one.
            pass
    host = _URL.netloc.rpartition("@")[2]
    secure = _URL.scheme == "https"
    return _exchange(HTTPSConnection(host, context=_TLS) if secure else HTTPConnection(host))


def _exchange(connection: HTTPConnection) -> int:
    try:
        connection.request("GET", _PATH, headers={} if _KEEP_ALIVE else {"Connection": "close"})
        response = connection.getresponse()
        response.read()
    except BaseException:
        connection.close()
        raise
    if _KEEP_ALIVE:
        _idle.append(connection)
    else:
        connection.close()
    return response.status
