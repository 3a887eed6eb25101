"""Finds a cluster and its credentials, as kubectl does."""

import logging
import os
from pathlib import Path
from typing import Any, Final, NamedTuple

from twin.errors import ClusterUnreachableError, InputError, suggest

IN_CLUSTER: Final = "in-cluster"


class Credentials(NamedTuple):
    # The `kubernetes` client's Configuration.
    configuration: Any
    context: str
    # Absolute paths, joined as in KUBECONFIG; empty inside a pod.
    kubeconfig: str


class _LoggedErrors(logging.Handler):
    """Collects logged errors. When a credential plugin fails, the client logs it and carries on."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(" ".join(record.getMessage().split()))


def load_credentials(kubeconfig: Path | str | None, context: str | None) -> Credentials:
    """Try `--kubeconfig`, KUBECONFIG, ~/.kube/config, then the pod's service account."""
    from kubernetes import client, config

    configuration = client.Configuration()
    files = _files(kubeconfig)
    if not files:
        if context not in (None, IN_CLUSTER) or "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise InputError(
                "no cluster to read: there is no kubeconfig; give --kubeconfig FILE, "
                "or a saved cluster with --snapshot PATH"
            )
        try:
            config.load_incluster_config(configuration)
        except config.ConfigException as error:
            raise ClusterUnreachableError(f"cannot use the pod's account: {error}") from None
        return Credentials(configuration, IN_CLUSTER, "")

    joined = os.pathsep.join(map(str, files))
    context = _choose_context(files, context)
    errors = _LoggedErrors()
    logging.getLogger().addHandler(errors)
    try:
        config.load_kube_config(joined, context, configuration)
    except (config.ConfigException, OSError, ValueError, TypeError, KeyError) as error:
        # The client's own message can quote the file, tokens included.
        why = str(error) if str(error).startswith("File does not exist") else "it is incomplete"
        raise InputError(
            f'{joined}: cannot use context "{context}": {why}; check its cluster and user'
        ) from None
    finally:
        logging.getLogger().removeHandler(errors)
    if errors.lines:
        raise ClusterUnreachableError(
            f'cannot get credentials for "{context}": {errors.lines[0][:200]}; log in again'
        )
    return Credentials(configuration, context, joined)


def _files(kubeconfig: Path | str | None) -> list[Path]:
    listed = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
    paths = [Path(part).expanduser().absolute() for part in listed.split(os.pathsep) if part]
    found = [path for path in paths if path.is_file() and path.stat().st_size]
    if kubeconfig and not found:
        raise InputError(f"{kubeconfig}: no such kubeconfig, or it is empty; check --kubeconfig")
    return found


def _choose_context(files: list[Path], wanted: str | None) -> str:
    import yaml

    names: list[str] = []
    for file in files:
        try:
            document = yaml.safe_load(file.read_bytes())
            names += [str(entry["name"]) for entry in document.get("contexts") or ()]
        except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
            raise InputError(f"{file}: not a readable kubeconfig; check --kubeconfig") from None
        # kubectl takes the first file's choice; the Python client would take the last one's.
        wanted = wanted or document.get("current-context")
    if not wanted:
        raise InputError(f"{files[0]}: no current context; give --context{suggest('', names)}")
    if wanted not in names:
        raise InputError(f'{files[0]}: no context "{wanted}"{suggest(wanted, names)}')
    return wanted
