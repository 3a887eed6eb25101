"""Runs a kubeconfig's exec plugin, such as `aws eks get-token`."""

import os
import subprocess
import sys
from base64 import b64encode
from datetime import datetime
from typing import Any, Final

import msgspec

from twin.drivers.live.connecting.kubeconfig import Cluster, Context, Plugin

TIMEOUT_S: Final = 30.0
# At a terminal, the plugin may be waiting for someone to log in.
_ATTENDED_TIMEOUT_S: Final = 180.0
_EXTENSION: Final = "client.authentication.k8s.io/exec"


class PluginError(Exception):
    """The message never quotes the plugin's standard output."""


class Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None

    def key_pair(self) -> bytes:
        parts = (self.client_certificate_data or "", self.client_key_data or "")
        return "\n".join(parts).encode() if all(parts) else b""


class _Answer(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


def run_plugin(plugin: Plugin, context: Context) -> Issued:
    try:
        answer = msgspec.json.decode(_output(plugin, context), type=_Answer)
    except msgspec.DecodeError:
        raise PluginError(f"{plugin.command} printed no ExecCredential") from None
    if answer.api_version != plugin.api_version:
        raise PluginError(f"{plugin.command} does not answer in {plugin.api_version}")
    if not (answer.status.token or answer.status.key_pair()):
        raise PluginError(f"{plugin.command} gave neither a token nor a certificate with its key")
    return answer.status


def _output(plugin: Plugin, context: Context) -> bytes:
    attended = bool(sys.stderr and sys.stderr.isatty())
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _describe(context.cluster)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = os.environ | {variable.name: variable.value for variable in plugin.env}
    timeout_s = _ATTENDED_TIMEOUT_S if attended else TIMEOUT_S
    try:
        done = subprocess.run(
            [plugin.command, *plugin.args],
            cwd=context.folder,
            env=env | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if attended else subprocess.PIPE,
            timeout=timeout_s,
            # On Windows, plugins are often batch files, which only the shell finds.
            shell=sys.platform == "win32",
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise PluginError(f"{plugin.command} did not finish in {timeout_s:g} s") from None
    except OSError as error:
        why = f"cannot run {plugin.command}: {error.strerror}"
        raise PluginError(_with_words(why, plugin.install_hint)) from None
    if done.returncode:
        said = (done.stderr or b"").decode(errors="replace")
        raise PluginError(_with_words(f"{plugin.command} exited with {done.returncode}", said))
    return done.stdout


def _describe(cluster: Cluster) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(cluster)
    if authority := cluster.authority():
        fields["certificate-authority-data"] = b64encode(authority).decode()
    fields["config"] = next((e.extension for e in cluster.extensions if e.name == _EXTENSION), None)
    return {k: v for k, v in fields.items() if k not in ("certificate-authority", "extensions")}


def _with_words(why: str, words: str) -> str:
    line = " ".join(words.split())[:200]
    return f"{why} ({line})" if line else why
