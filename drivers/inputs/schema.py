"""The API's fields, types and merge keys, as `generate_schema` took them from a real server.

Karpenter's types follow its definitions of v1.14, and also have the fields of its v1beta1.
Those of Argo Rollouts follow its v1alpha1, and each one's name begins with `Rollout`.
"""

from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace


class Field(Struct, frozen=True, rename="camel"):
    # The type is a scalar such as `string`, a name such as `Container`, `[]ITEM` or `{}VALUE`.
    type: str
    enum: tuple[str, ...] = ()
    # What identifies a list's entries in a strategic merge patch, and in server-side apply.
    merge_key: str = ""
    list_keys: tuple[str, ...] = ()
    # Any of `merge`, `replace` and `retainKeys`: how a strategic merge patch treats it.
    strategy: str = ""
    # Server-side apply replaces it whole.
    atomic: bool = False

    @property
    def inner(self) -> "Field":
        """The field that describes each entry of this list or map."""
        return Field(self.type[2:], self.enum)


class Type(Struct, frozen=True):
    fields: dict[str, str | Field]
    required: tuple[str, ...] = ()
    # The names of fields that only later Kubernetes releases have.
    newer: tuple[str, ...] = ()
    atomic: bool = False

    def field(self, name: str) -> Field | None:
        found = self.fields.get(name)
        return Field(found) if isinstance(found, str) else found


class Schema(Struct, frozen=True):
    version: str
    # Every built-in kind, modelled or not.
    kinds: frozenset[str]
    types: dict[str, Type]


@cache
def schema() -> Schema:
    folder, decode = Path(__file__).parent, msgspec.json.decode
    found = decode((folder / "schema.json").read_bytes(), type=Schema)
    types = dict(found.types)
    for name in ("karpenter_schema.json", "argo_schema.json"):
        types |= decode((folder / name).read_bytes(), type=dict[str, Type])
    return replace(found, types=types)
