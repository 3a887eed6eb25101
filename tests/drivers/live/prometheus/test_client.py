"""Credentials reach Prometheus and nothing else, and each failure names its fix."""

import base64
from pathlib import Path

import pytest

from tests.cluster.control_plane import LOOPBACK, free_port

SECRET = "s3cret"
TOKEN = "--token-file", "token"
TENANT = "--header", f"X-Scope-OrgID: {SECRET}"
BASIC = base64.b64encode(f"me:{SECRET}/".encode()).decode()


@pytest.fixture
def calibrate(twin, monkeypatch):
    """Returns the exit code and all that was printed, in which no secret may be."""
    monkeypatch.setenv("TWIN_DEBUG", "1")
    Path("token").write_text(f"{SECRET}\r\n", "utf-8-sig")

    def call(url, *flags):
        code, out, err = twin("calibrate", "--prometheus", url, "--out", "p.yaml", *flags)
        assert Path("p.yaml").exists() == (code == 0)
        everything = out + err + (Path("p.yaml").read_text() if code == 0 else "")
        assert SECRET not in everything
        assert BASIC not in everything
        return code, out + err

    return call


@pytest.mark.parametrize(
    ("wanted", "user", "flags"),
    [
        ({"Authorization": f"Bearer {SECRET}", "X-Scope-OrgID": SECRET}, "", (*TOKEN, *TENANT)),
        ({"A": "1", "X-Scope-OrgID": SECRET}, "", ("--header", "A:1", *TENANT)),
        ({"Authorization": f"Basic {BASIC}"}, f"me:{SECRET}%2F@", ()),
    ],
    ids=["token", "headers", "password"],
)
def test_access(calibrate, guarded, wanted, user, flags):
    address = guarded(wanted)
    code, text = calibrate(f"http://you:{SECRET}@{address}", *TENANT)
    assert code == 4
    assert "with --token-file or --header" in text

    code, text = calibrate(f"http://{user}{address}/prefix/", *flags)
    assert code == 0
    assert "shop/cart" in text


def test_a_redirect_is_not_followed(calibrate, serve):
    asked = []
    other = serve(lambda request: asked.append(request) or (200, {}, b""))
    address = serve(lambda _: (307, {"Location": f"http://{other}/?token={SECRET}"}, b""))
    code, text = calibrate(f"http://{address}", *TOKEN, *TENANT)
    assert (code, asked) == (2, [])
    assert "give the final URL" in text


@pytest.mark.parametrize(
    ("status", "body", "exit_code", "fix"),
    [
        (200, f"<html>{SECRET}</html>", 2, "before /api/v1/query"),
        (200, '{"data": {"result": []}}', 2, "before /api/v1/query"),
        (200, "[1]", 2, "before /api/v1/query"),
        (404, SECRET, 2, "before /api/v1/query"),
        (422, f'{{"status": "error", "error": "{SECRET}"}}', 4, "shorter --window"),
    ],
)
def test_other_answers(calibrate, serve, status, body, exit_code, fix):
    code, text = calibrate(f"http://{serve(lambda _: (status, {}, body.encode()))}", *TOKEN)
    assert code == exit_code
    assert fix in text


def test_unreachable_server(calibrate, prometheus):
    address = f"{LOOPBACK}:{free_port()}"
    code, text = calibrate(f"http://me:{SECRET}@{address}")
    assert code == 4
    assert f"cannot reach http://{address}" in text
    assert "speaks https" in calibrate(f"https://{prometheus}", *TOKEN)[1]


def test_server_without_known_series(calibrate, start_prometheus):
    code, text = calibrate(f"http://{start_prometheus()}")
    assert code == 2
    assert "name the server that scrapes them" in text


@pytest.mark.parametrize(
    ("url", "flags", "named"),
    [
        (f"me:{SECRET}@{LOOPBACK}", (), "--prometheus"),
        (f"http://me:{SECRET}/@{LOOPBACK}", (), "--prometheus"),
        (f"http://{LOOPBACK}:1/{SECRET}@{LOOPBACK}", (), "--prometheus"),
        (f"http://{LOOPBACK}:1?token={SECRET}", (), "--prometheus"),
        (f"http://{LOOPBACK}:1", ("--header", SECRET), "--header"),
        (f"http://{LOOPBACK}:1", ("--header", f"A: {SECRET}\nB: 1"), "--header"),
        (f"http://{LOOPBACK}:1", ("--header", "Authorization:", "Bearer", SECRET), "--header"),
        (f"http://{LOOPBACK}:1", ("--header", "Authorization:Bearer", SECRET), "--header"),
        (f"http://{LOOPBACK}:1", ("--token-file", SECRET), "--token-file"),
        (f"http://{LOOPBACK}:1", ("--window", "0"), "--window"),
    ],
)
def test_bad_flags(calibrate, url, flags, named):
    code, text = calibrate(url, *flags)
    assert code == 2
    assert f"error: {named}: " in text


def test_a_source_is_needed(twin):
    code, _, err = twin("calibrate", "--out", "p.yaml")
    assert code == 2
    assert "name a RUN, or give --prometheus" in err
