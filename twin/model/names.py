"""The syntax of object names, label keys and label values.

Upstream: k8s.io/apimachinery/pkg/util/validation/validation.go.
"""

import re
from typing import Final

MAX_LABEL_LENGTH: Final = 63
MAX_SUBDOMAIN_LENGTH: Final = 253

_DNS_LABEL: Final = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?")
_NAME: Final = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def is_dns_label(name: str) -> bool:
    """A namespace has such a name, like `kube-system`. Upstream: IsDNS1123Label."""
    return len(name) <= MAX_LABEL_LENGTH and bool(_DNS_LABEL.fullmatch(name))


def is_dns_subdomain(name: str) -> bool:
    """Only the whole has a length limit, not each part. Upstream: IsDNS1123Subdomain."""
    return len(name) <= MAX_SUBDOMAIN_LENGTH and all(map(_DNS_LABEL.fullmatch, name.split(".")))


def is_qualified_name(key: str) -> bool:
    """A label or taint has such a key, like `example.com/app`. Upstream: IsQualifiedName."""
    prefix, slash, name = key.rpartition("/")
    return bool(_NAME.fullmatch(name)) and (not slash or is_dns_subdomain(prefix))


def is_label_value(value: str) -> bool:
    """A value may be empty. Upstream: IsValidLabelValue."""
    return not value or bool(_NAME.fullmatch(value))
