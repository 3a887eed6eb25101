"""Names of objects: `[NAMESPACE/]NAME` and `[NAMESPACE/]KIND/NAME`."""

import re
from typing import Final

from twin.errors import InputError
from twin.model.names import is_dns_label
from twin.model.snapshot import canonical_kind, find_kind
from twin.scenarios.values import parse_text, shown

# This is looser than the API server's rules, so that it also matches kinds, like `CloneSet`.
_NAME: Final = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_.:]{0,252}")
_OWNER_KINDS: Final = ("Deployment", "ReplicaSet", "StatefulSet")


def parse_name(value: object) -> str:
    name = parse_text(value).strip()
    if not _NAME.fullmatch(name):
        raise InputError(f"{shown(name)} is not a name; write one name, as kubectl get shows it")
    return name


def _parse_reference(value: object) -> str:
    """Parse the name of an existing object. A snapshot may hold names that are not valid."""
    name = parse_text(value).strip()
    return name if name.isprintable() and name and "," not in name else parse_name(name)


def parse_namespace(value: object) -> str:
    name = parse_text(value).strip()
    if not is_dns_label(name):
        raise InputError(f"{shown(name)} is not a namespace; use lower-case letters, digits and -")
    return name


def parse_kind(value: object) -> str:
    return canonical_kind(parse_text(value).strip())


def parse_owner_kind(value: object) -> str:
    if (kind := parse_kind(value)) not in _OWNER_KINDS:
        raise InputError(f"a {kind} does not replace pods; use one of {', '.join(_OWNER_KINDS)}")
    return kind


def parse_node(value: object) -> str:
    kind, slash, name = parse_text(value).partition("/")
    return _parse_reference(name if slash and find_kind(kind) == "Node" else value)


def parse_namespaced(value: object, kind: str) -> str:
    """Return `[NAMESPACE/]NAME`. The value may include the kind, as in `shop/svc/web`."""
    *prefix, name = parse_text(value).strip().split("/")
    if prefix and find_kind(prefix[-1]) == kind:
        prefix.pop()
    if len(prefix) > 1:
        raise InputError(f"{shown(value)} does not name a {kind}; write NAME or NAMESPACE/NAME")
    return "/".join([*map(parse_namespace, prefix), _parse_reference(name)])


def parse_object(value: object) -> str:
    """Return `[NAMESPACE/]Kind/name`. A kind that is not built in stays as it was written."""
    parts = parse_text(value).strip().split("/")
    if len(parts) not in (2, 3):
        fix = f"write [NAMESPACE/]KIND/NAME, like Deployment/{parse_name(parts[-1])}"
        raise InputError(f"{shown(value)} does not name an object with its kind; {fix}")
    *prefix, kind, name = parts
    kind = find_kind(kind.strip()) or parse_name(kind)
    return "/".join([*map(parse_namespace, prefix), kind, _parse_reference(name)])


def name_key(name: str, namespace: str) -> str:
    """Return `NAMESPACE/NAME` for a parsed pod or Service."""
    return name if "/" in name else f"{namespace}/{name}"


def object_key(name: str, namespace: str) -> str:
    """Return `NAMESPACE/Kind/name` for a parsed object or workload."""
    return name if name.count("/") == 2 else f"{namespace}/{name}"
