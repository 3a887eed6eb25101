"""References to objects. A `ref` is `NAMESPACE/Kind/name`, such as `shop/Deployment/web`.

The namespace of a cluster-scoped object is empty. A `key` is `NAMESPACE/name`.
"""

from functools import lru_cache
from sys import intern
from typing import Final

# The kinds whose pods are meant to end.
BATCH_KINDS: Final = ("Job", "CronJob")


def split_ref(ref: str) -> list[str]:
    """Return the namespace, the kind and the name."""
    return ref.split("/", 2)


def namespace_of(ref: str) -> str:
    return ref.partition("/")[0]


@lru_cache(maxsize=65_536)
def kind_of(ref: str) -> str:
    """The empty ref, which is the owner of a bare pod, has the empty kind."""
    return ref and intern(ref.split("/", 2)[1])


def short_name(ref: str) -> str:
    """Return `Kind/name`."""
    return ref.partition("/")[2]


def key_of(ref: str) -> str:
    namespace, _, name = split_ref(ref)
    return f"{namespace}/{name}"


def ref_of(key: str, kind: str) -> str:
    return key.replace("/", f"/{kind}/", 1)


def group_of(api_version: str) -> str:
    """Return the API group: `apps` for `apps/v1`, and nothing for the core group's `v1`."""
    return api_version.rpartition("/")[0]
