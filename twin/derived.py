"""Caches what is worked out from a value that many runs share."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, cast

V = TypeVar("V")


class DerivedCache:
    _derived: dict[object, Any]

    def derived(self, build: Callable[[Self], V]) -> V:
        """Return `build(self)`, which is computed only the first time."""
        if build not in self._derived:
            self._derived[build] = build(self)
        value: V = self._derived[build]
        return value

    def last_derived(self, build: Callable[..., V], *inputs: object) -> V:
        """Return `build(self, *inputs)`, which is computed again only if the inputs differ."""
        if build not in self._derived or self._derived[build][0] != inputs:
            self._derived[build] = inputs, build(self, *inputs)
        value: V = self._derived[build][1]
        return value


class cached(Generic[V]):
    """Like `functools.cached_property`, whose lock and dictionary cost too much for every pod."""

    def __init__(self, build: Callable[[Any], V]) -> None:
        self._build, self.__doc__ = build, build.__doc__

    def __get__(self, instance: object, owner: type) -> V:
        if instance is None:
            return cast("V", self)
        value = self._build(instance)
        setattr(instance, self._build.__name__, value)
        return value
