"""Makes connections to an API server: TLS as the kubeconfig asks, through a proxy if need be."""

import ssl
import tempfile
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any, Final
from urllib.parse import unquote

import urllib3
from urllib3.contrib.socks import SOCKSProxyManager

from twin.drivers.live.connecting.kubeconfig import Cluster
from twin.drivers.live.connecting.proxies import proxy_for

CONNECT_TIMEOUT_S: Final = 4.0
_CONNECTIONS: Final = 64


class Transport:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._url = urllib3.util.parse_url(cluster.url)
        self._authority = cluster.authority() if self._url.scheme == "https" else b""
        self.proxy = proxy_for(self._url, cluster.proxy_url)
        # A connection keeps the certificate that it was made with, so a new one gets a new pool.
        self.pool = lru_cache(maxsize=1)(self._new_pool)
        if cluster.insecure_skip_tls_verify:
            warnings.filterwarnings("ignore", message="Unverified HTTPS request")

    def socket(self, key_pair: bytes) -> Any:
        """Return a connection that the pool will not take back, for a websocket."""
        pool = self.pool(key_pair).connection_from_url(self._url.url)
        connection = pool._new_conn()
        if pool.proxy:
            port = self._url.port or (443 if self._url.scheme == "https" else 80)
            scheme = pool.proxy.scheme or "http"
            connection.set_tunnel(self._url.host or "", port, pool.proxy_headers, scheme)
        connection.connect()
        return connection.sock  # type: ignore[attr-defined]

    def _new_pool(self, key_pair: bytes) -> urllib3.PoolManager:
        tls = self._tls(key_pair)
        options: dict[str, Any] = {
            "maxsize": _CONNECTIONS,
            "timeout": CONNECT_TIMEOUT_S,
            "retries": False,
            "ssl_context": tls,
            "server_hostname": self._cluster.tls_server_name or None,
        }
        if not self.proxy:
            return urllib3.PoolManager(**options)
        login = unquote(self.proxy.auth or "")
        if self.proxy.scheme in ("http", "https"):
            headers = urllib3.make_headers(proxy_basic_auth=login or None)
            address = self.proxy._replace(auth=None).url
            return urllib3.ProxyManager(
                address, proxy_headers=headers, proxy_ssl_context=tls, **options
            )
        # As in Go, the proxy resolves the server's name, which may be known only behind it.
        user, _, password = login.partition(":")
        return SOCKSProxyManager(f"socks5h://{self.proxy.netloc}", user, password, **options)

    def _tls(self, key_pair: bytes) -> ssl.SSLContext:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As in Go, the authority need not be a root.
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if self._cluster.insecure_skip_tls_verify:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif self._authority:
            tls.load_verify_locations(cadata=self._authority.decode("ascii", "ignore"))
        else:
            tls.load_default_certs()
        if key_pair:
            # Python loads a key only from a file. Only this user can enter the folder.
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "client.pem")
                file.write_bytes(key_pair)
                tls.load_cert_chain(file)
        return tls
