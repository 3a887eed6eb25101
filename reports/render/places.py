"""The zone and the pool of nodes, as columns of a table."""

from collections.abc import Iterable, Mapping

from msgspec import Struct


class Place(Struct, frozen=True):
    """Either is empty for a node that has none."""

    zone: str = ""
    pool: str = ""


class PlaceColumns:
    """A column is left out if no node has a value for it."""

    def __init__(self, places: Mapping[str, Place]) -> None:
        self._places = places
        every = places.values()
        self._shown = [f for f in Place.__struct_fields__ if any(getattr(p, f) for p in every)]
        self.header = [field.capitalize() for field in self._shown]

    def cells(self, name: str) -> list[str]:
        return [getattr(self._places[name], field) or "-" for field in self._shown]


def joined(places: Iterable[Place]) -> Place:
    """Return the place of several nodes, with each value once."""
    zones, pools = zip(*((place.zone, place.pool) for place in places), strict=True)
    return Place(*(" + ".join(dict.fromkeys(filter(None, each))) for each in (zones, pools)))
