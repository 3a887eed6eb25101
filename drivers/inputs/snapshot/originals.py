"""Objects as they were given, with their private fields. They live only while a cluster is read."""

from functools import cached_property
from typing import TypeAlias

import msgspec
from msgspec import Raw

from twin.drivers.inputs.snapshot.fields import Json, pruned
from twin.model.meta import Object
from twin.model.podspec import PodObject
from twin.model.workloads import CustomResource

Original: TypeAlias = Json | Raw | bytes


class Originals:
    def __init__(self) -> None:
        self.pods: list[tuple[Object, Original]] = []
        self.custom: list[tuple[CustomResource, Json]] = []
        # The API version and kind of the custom resources that are known to be all here.
        self.listed: set[tuple[str, str]] = set()
        self.others: list[tuple[Object, Original]] = []

    def add(self, obj: Object, raw: Original) -> None:
        (self.pods if isinstance(obj, PodObject) else self.others).append((obj, raw))

    def of(self, obj: Object | None) -> Json | None:
        """Return a copy of the object as the API server would show it, if it was given whole."""
        if obj is None or (raw := self._by_ref.get(obj.ref)) is None:
            return None
        body: Json = as_json(raw) | {"apiVersion": obj.served_at, "kind": obj.kind()}
        if obj.namespaced:
            body["metadata"]["namespace"] = obj.namespace
        return body

    @cached_property
    def _by_ref(self) -> dict[str, Original]:
        return {obj.ref: raw for obj, raw in (*self.pods, *self.others)}


def as_json(raw: Original) -> Json:
    """Return a copy that has only JSON's types, and no nulls, which the API server drops."""
    text = msgspec.json.encode(raw, enc_hook=str) if isinstance(raw, dict) else bytes(raw)
    body: Json = pruned(msgspec.json.decode(text.decode(errors="replace")), lambda _, v: v is None)
    return body
