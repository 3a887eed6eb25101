"""The objects that a pod names, and cannot be made or started without."""

from typing import Final, Literal

from msgspec import field

from twin.model.meta import Object


class ServiceAccount(Object, frozen=True):
    pass


class ConfigMap(Object, frozen=True):
    # Only the keys are kept, `binaryData`'s and `stringData`'s among them. Every value is empty.
    data: dict[str, Literal[""]] = field(default_factory=dict)


class Secret(ConfigMap, frozen=True):
    """It has the same fields, as far as the twin reads them."""


# Their manifests are not validated, and a file of them that cannot be read is passed over.
CONFIGURATION_KINDS: Final = frozenset(cls.kind() for cls in (ServiceAccount, ConfigMap, Secret))
