"""Asks a Prometheus server. No message quotes a credential, or an answer, which might echo one."""

import json
import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Final
from urllib.parse import unquote

import urllib3

from twin.errors import ClusterUnreachableError, InputError

# A series' labels, and its value.
Sample = tuple[dict[str, str], float]

_TIMEOUT: Final = urllib3.Timeout(connect=5, read=130)
_HEADER: Final = re.compile(r"([\w.-]+):\s*([!-~][ -~]*)", re.ASCII)
_TOKEN: Final = re.compile(r"[!-~]+")
_RESOLUTION_MS: Final = 100
_SHORTER: Final = "try a shorter --window"


class Prometheus:
    def __init__(self, url: str, token_file: Path | None, headers: Sequence[str]) -> None:
        parsed = _parse_url(url)
        self.address = parsed._replace(auth=None).url.rstrip("/")
        sent = dict(map(_parse_header, headers))
        if token_file:
            sent["authorization"] = f"Bearer {_read_token(token_file)}"
        elif parsed.auth:
            sent |= urllib3.make_headers(basic_auth=unquote(parsed.auth, "latin-1"))
        # Without retries no redirect is followed, so credentials go to this host only.
        self._pool = urllib3.PoolManager(headers=sent, timeout=_TIMEOUT, retries=False)

    def query(self, expression: str, ago_ms: int = 0) -> list[Sample]:
        """Every query counts back from the same moment."""
        samples = self._ask(_SHORTER, query=expression, time=f"{self._now_s - ago_ms / 1000:.3f}")
        return [(labels, value) for labels, value in samples if math.isfinite(value)]

    def current(self, expression: str) -> list[float]:
        """Return what a user's query gives at this moment, be it a scalar or a vector."""
        return [value for _, value in self._ask("make the query cheaper", query=expression)]

    def history_ms(self, series: str, window_ms: int) -> int:
        """Return how much of the window has these series. A rate over more would be too low."""

        def absent(ago_ms: int) -> bool:
            return not self.query(f"count({series})", ago_ms)

        if not absent(window_ms) or absent(0):
            return window_ms
        ages = range(_RESOLUTION_MS, window_ms, _RESOLUTION_MS)
        return (bisect_left(ages, True, key=absent) + 1) * _RESOLUTION_MS

    @cached_property
    def _now_s(self) -> float:
        """The server's clock, which may differ from ours."""
        for _, now_s in self._ask(_SHORTER, query="vector(time())"):
            return now_s
        raise self._not_prometheus(200)

    def _ask(self, if_slow: str, **fields: str) -> list[Sample]:
        try:
            response = self._pool.request("GET", f"{self.address}/api/v1/query", fields=fields)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ClusterUnreachableError(
                f"cannot reach {self.address}: {_why(error, if_slow)}"
            ) from None
        if (status := response.status) in (401, 403):
            raise ClusterUnreachableError(
                f"{self.address} refuses us ({status}); give credentials that may run queries, "
                "with --token-file or --header"
            )
        if 300 <= status < 400:
            raise InputError(
                f"{self.address} redirects ({status}), which is never followed; give the final "
                "URL, or --token-file if it leads to a login page"
            )
        if status in (422, 429) or status >= 500:
            raise ClusterUnreachableError(
                f"{self.address} could not run a query ({status}); see its log, or {if_slow}"
            )
        try:
            answer: Any = json.loads(response.data)
            kind = answer.get("errorType") or answer["data"]["resultType"]
            if kind == "scalar":
                return [({}, float(answer["data"]["result"][1]))]
            if kind not in ("bad_data", "matrix", "string"):
                result = answer["data"]["result"]
                return [(dict(each["metric"]), float(each["value"][1])) for each in result]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._not_prometheus(status) from None
        raise InputError(f"{self.address} does not take this for an instant query; try it there")

    def _not_prometheus(self, status: int) -> InputError:
        return InputError(
            f"{self.address} does not answer as Prometheus does (status {status}); "
            "give --prometheus the part of the URL before /api/v1/query"
        )


def _why(error: Exception, if_slow: str) -> str:
    if isinstance(error, urllib3.exceptions.SSLError):
        return "TLS failed; check that it speaks https, and set SSL_CERT_FILE for a private CA"
    if isinstance(error, urllib3.exceptions.ReadTimeoutError):
        return f"no answer in time; {if_slow}"
    return "the connection failed; check the URL, or open a way with kubectl port-forward"


def _parse_url(text: str) -> urllib3.util.Url:
    try:
        url = urllib3.util.parse_url(text)
    except ValueError:
        url = urllib3.util.Url()
    # A password with a bare / ? or # spills into the parts that messages show.
    spilt = "@" in (url.path or "") or url.query is not None or url.fragment is not None
    if url.scheme not in ("http", "https") or not url.host or spilt:
        raise InputError(
            "--prometheus: write a URL like http://localhost:9090, without ? or #, "
            "and percent-encode any password"
        )
    return url


def _parse_header(text: str) -> tuple[str, str]:
    match = _HEADER.fullmatch(text.strip())
    # Without quotes, the shell makes the secret after a scheme an argument, which errors show.
    if not match or match[2].lower() in ("bearer", "basic"):
        raise InputError("--header: write 'Name: value', in quotes, on one line and in ASCII")
    return match[1].lower(), match[2]


def _read_token(path: Path) -> str:
    # The path is not shown, since it may be the token itself, given by mistake.
    try:
        token = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise InputError(f"--token-file: {error.strerror}; name a file with the token") from None
    if not _TOKEN.fullmatch(token):
        raise InputError("--token-file: the file must hold the token alone, on one line")
    return token
