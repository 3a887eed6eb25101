"""Finds the cluster and the user that kubectl would use."""

import os
from base64 import b64decode
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeAlias
from urllib.parse import quote

import msgspec
import yaml

from twin.errors import ClusterUnreachableError, InputError, suggest

IN_CLUSTER: Final = "in-cluster"
_PATHS: Final = ("certificate-authority", "client-certificate", "client-key", "tokenFile")

# By kind and name, the fields of each cluster, user and context, and the file that they are in.
_Entries: TypeAlias = dict[tuple[str, str], tuple[Any, Path]]


class Extension(msgspec.Struct, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(msgspec.Struct, frozen=True, rename="kebab", omit_defaults=True):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()

    @property
    def url(self) -> str:
        secure = self.certificate_authority or self.certificate_authority_data
        scheme = "https" if secure or self.insecure_skip_tls_verify else "http"
        return (self.server if "://" in self.server else f"{scheme}://{self.server}").rstrip("/")

    def authority(self) -> bytes:
        return _pem(self.certificate_authority_data, self.certificate_authority)


class Variable(msgspec.Struct, frozen=True):
    name: str
    value: str = ""


class Plugin(msgspec.Struct, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class User(msgspec.Struct, frozen=True, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Plugin | None = None
    auth_provider: dict[str, Any] = {}
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}

    def key_pair(self) -> bytes:
        certificate = _pem(self.client_certificate_data, self.client_certificate)
        return certificate and certificate + b"\n" + _pem(self.client_key_data, self.client_key)

    def impersonation(self) -> list[tuple[str, str]]:
        """Return the headers that make the API server treat us as someone else."""
        named = {"User": [self.as_user], "Uid": [self.as_uid], "Group": self.as_groups}
        named |= {f"Extra-{quote(key, safe='')}": v for key, v in self.as_user_extra.items()}
        return [(f"Impersonate-{name}", v) for name, values in named.items() for v in values if v]


class Context(NamedTuple):
    name: str
    # Absolute paths, joined as in KUBECONFIG; empty inside a pod.
    kubeconfig: str
    cluster: Cluster
    user: User
    # The folder of the file that has the user.
    folder: Path

    def unusable(self, why: str) -> Exception:
        if not self.kubeconfig:
            return ClusterUnreachableError(f"cannot use the pod's account: {why}")
        return _unusable(self.kubeconfig, self.name, why)


def find_context(kubeconfig: Path | str | None, name: str | None) -> Context:
    """Try `--kubeconfig`, KUBECONFIG, ~/.kube/config, then the pod's service account."""
    if files := _files(kubeconfig):
        return _read_context(files, name)
    if name in (None, IN_CLUSTER) and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _context_of_pod()
    raise InputError(
        "no cluster to read: there is no kubeconfig; give --kubeconfig FILE, "
        "or a saved cluster with --snapshot PATH"
    )


def _files(kubeconfig: Path | str | None) -> list[Path]:
    listed = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
    paths = [Path(part).expanduser().absolute() for part in listed.split(os.pathsep) if part]
    found = [path for path in paths if path.is_file() and path.stat().st_size]
    if kubeconfig and not found:
        raise InputError(f"{kubeconfig}: no such kubeconfig, or it is empty; check --kubeconfig")
    return found


def _context_of_pod() -> Context:
    from kubernetes.config.incluster_config import SERVICE_CERT_FILENAME, SERVICE_TOKEN_FILENAME

    host = os.environ["KUBERNETES_SERVICE_HOST"]
    host = f"[{host}]" if ":" in host else host
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    cluster = Cluster(f"https://{host}:{port}", certificate_authority=SERVICE_CERT_FILENAME)
    return Context(IN_CLUSTER, "", cluster, User(token_file=SERVICE_TOKEN_FILENAME), Path())


def _read_context(files: list[Path], wanted: str | None) -> Context:
    current, entries = _merge(files)
    name, names = wanted or current, [name for kind, name in entries if kind == "context"]
    if not name:
        raise InputError(f"{files[0]}: no current context; give --context{suggest('', names)}")
    if name not in names:
        raise InputError(f'{files[0]}: no context "{name}"{suggest(name, names)}')
    joined = os.pathsep.join(map(str, files))

    def entry(kind: str) -> tuple[dict[str, Any], Path]:
        context, file = entries["context", name]
        fields, file = entries.get((kind, context.get(kind, "")), ({}, file))
        paths = {key: str(file.parent / fields[key]) for key in _PATHS if fields.get(key)}
        return fields | paths, file.parent

    try:
        cluster = msgspec.convert(entry("cluster")[0], Cluster, strict=False)
        fields, folder = entry("user")
        user = msgspec.convert(fields, User, strict=False)
    except (msgspec.ValidationError, AttributeError, TypeError) as error:
        # msgspec names the field and the types, and never a value.
        why = error if isinstance(error, msgspec.ValidationError) else "it is incomplete"
        raise _unusable(joined, name, str(why)) from None
    if user.impersonation() and not user.as_user:
        raise _unusable(joined, name, "as-uid, as-groups and as-user-extra need an `as`")
    if not all(value.isprintable() for _, value in user.impersonation()):
        raise _unusable(joined, name, "a name to impersonate has a control character")
    return Context(name, joined, cluster, user, folder)


def _merge(files: list[Path]) -> tuple[str, _Entries]:
    """The first file to name the current context, or an entry, decides all of it."""
    current = ""
    entries: _Entries = {}
    for file in files:
        try:
            document = _tidy(yaml.safe_load(file.read_bytes()) or {})
            current = current or document.get("current-context", "")
            for kind in ("cluster", "user", "context"):
                for each in document.get(f"{kind}s") or ():
                    entries.setdefault((kind, each["name"]), (each.get(kind, {}), file))
        except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
            raise InputError(f"{file}: not a readable kubeconfig; check --kubeconfig") from None
    return current, entries


def _tidy(value: Any) -> Any:
    """Drop nulls, and take numbers as text. An extension is someone else's, and stays as it is."""
    if isinstance(value, dict):
        return {k: v if k == "extension" else _tidy(v) for k, v in value.items() if v is not None}
    if isinstance(value, list):
        return list(map(_tidy, value))
    return value if isinstance(value, bool) else str(value)


def _pem(data: str, file: str) -> bytes:
    return Path(file).read_bytes() if file and not data else b64decode(data)


def _unusable(kubeconfig: str, name: str, why: str) -> InputError:
    return InputError(
        f'{kubeconfig}: cannot use context "{name}": {why}; check its cluster and user'
    )
