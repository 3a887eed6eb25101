"""Keeps a user's token and client certificate fresh."""

import math
import threading
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from twin.drivers.live.connecting.credential_plugin import PluginError, run_plugin
from twin.drivers.live.connecting.kubeconfig import Context, User, find_context
from twin.errors import ClusterUnreachableError, InputError

REREAD_S: Final = 60.0
# What reading a token, a certificate or their base64 can raise.
UNREADABLE: Final = (OSError, ValueError)


@dataclass(frozen=True, eq=False)
class Proof:
    """What a request presents, to prove who sends it."""

    authorization: str = field(repr=False)
    # The client certificate and its key, in PEM.
    key_pair: bytes = field(repr=False)
    # By the wall clock, which also runs while a laptop sleeps.
    good_until: float


class Credentials:
    """Safe to share between threads. Those that need a new proof share one try to get it."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._refused: set[Proof] = set()
        self._tries, self._failure = 0, ""
        try:
            self._proof = _obtain(context)
        except PluginError as error:
            raise self._lacking(str(error)) from None

    def current(self) -> Proof:
        tries = self._tries
        with self._lock:
            refused = self._proof in self._refused
            if not refused and time.time() < self._proof.good_until:
                return self._proof
            if tries == self._tries:
                self._renew(refused)
            if self._failure:
                raise self._lacking(self._failure)
            return self._proof

    def discard(self, proof: Proof) -> None:
        """Note that the API server refused it. This never waits for a plugin."""
        self._refused.add(proof)

    def _renew(self, refused: bool) -> None:
        if refused:
            self._follow_kubeconfig()
        self._failure = ""
        try:
            self._proof = _obtain(self._context)
            self._refused.clear()
        except PluginError as error:
            self._failure = str(error)
        except UNREADABLE as error:
            # A file can be missing while it is replaced, and what it held may still be good.
            self._failure = why_unreadable(error) if refused else ""
        self._tries += 1

    def _follow_kubeconfig(self) -> None:
        """Take a new login from the file, unless it is for another server or impersonation."""
        old = self._context
        with suppress(InputError):
            new = find_context(old.kubeconfig, old.name) if old.kubeconfig else old
            same_server = new.cluster.server == old.cluster.server
            if same_server and new.user.impersonation() == old.user.impersonation():
                self._context = new

    def _lacking(self, why: str) -> ClusterUnreachableError:
        return ClusterUnreachableError(
            f'cannot get credentials for "{self._context.name}": {why}; log in again'
        )


def why_unreadable(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}"
    return "a token, certificate or key is empty or malformed"


def _obtain(context: Context) -> Proof:
    user = context.user
    key_pair = user.key_pair() if context.cluster.url.startswith("https") else b""
    soon = time.time() + REREAD_S
    if user.auth_provider:
        return Proof(_ask_provider(context), key_pair, soon)
    if user.token_file or user.token:
        return Proof(_bearer(_token(user)), key_pair, soon)
    if user.exec:
        issued = run_plugin(user.exec, context)
        authorization = _bearer(issued.token) if issued.token else ""
        until = issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else math.inf
        return Proof(authorization, key_pair or issued.key_pair(), until)
    if user.username:
        login = b64encode(f"{user.username}:{user.password}".encode()).decode()
        return Proof(f"Basic {login}", key_pair, soon)
    return Proof("", key_pair, soon)


def _token(user: User) -> str:
    """The file comes first, since only it is rotated."""
    try:
        return (user.token_file and Path(user.token_file).read_text("utf-8").strip()) or user.token
    except OSError:
        if not user.token:
            raise
        return user.token


def _bearer(token: str) -> str:
    # The HTTP library would refuse a line break too, but it would quote the token.
    if not (token := token.strip()) or not token.isprintable():
        raise ValueError
    return f"Bearer {token}"


def _ask_provider(context: Context) -> str:
    """The `kubernetes` library refreshes an auth-provider's token, and saves it to the file."""
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        config.load_kube_config(context.kubeconfig, context.name, configuration)
    # It raises errors of many libraries, and their messages can quote tokens.
    except Exception:
        raise PluginError("its auth-provider gave no token") from None
    return str(next(iter(configuration.api_key.values()), ""))
