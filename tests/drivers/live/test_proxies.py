"""Which proxy is chosen. Nothing is sent; test_access.py goes through real ones."""

import pytest
from urllib3.util import parse_url

from twin.drivers.live.connecting.proxies import proxy_for
from twin.errors import InputError


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("https://api.corp.test", "", True),
        ("http://api.corp.test", "", False),
        ("https://localhost:6443", "", False),
        ("https://127.0.0.9:6443", "", False),
        ("https://[::1]:6443", "", False),
        ("https://api.corp.test", "*", False),
        ("https://api.corp.test", "other.test, CORP.test", False),
        ("https://corp.test", "corp.test", False),
        ("https://mycorp.test", "corp.test", True),
        ("https://corp.test", ".corp.test", True),
        ("https://api.corp.test", "*.corp.test", False),
        ("https://api.corp.test", "corp.test:443", False),
        ("https://api.corp.test:6443", "corp.test:443", True),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("https://192.0.2.7", "192.0.2.8/29,2.7,::/0,,", True),
        ("https://192.0.2.7:6443", "192.0.2.7:6443", False),
        ("https://[2001:db8::1]", "2001:db8::1", False),
        ("https://[2001:db8::1]", "[2001:db8::1]:443", False),
    ],
)
def test_proxy_of_the_environment(monkeypatch, server, no_proxy, proxied):
    monkeypatch.setenv("no_proxy", no_proxy)
    expected = parse_url("http://proxy.test:3128") if proxied else None
    assert proxy_for(parse_url(server), "") == expected


def test_proxy_url_has_no_exceptions(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    assert proxy_for(parse_url("https://localhost"), "socks5://own.test").host == "own.test"


@pytest.mark.parametrize("url", ["ftp://me:hunter2@a", "http://me:hunter2/@a", "http://me:1/2@a"])
def test_bad_proxy_is_named_without_its_password(url):
    with pytest.raises(InputError, match="proxy-url") as raised:
        proxy_for(parse_url("https://localhost"), url)
    assert "hunter2" not in str(raised.value)
