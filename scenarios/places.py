"""The place of a value in a document, such as `spec.containers[0].image`, for error messages."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias, TypeVar

Place: TypeAlias = tuple[str | int, ...]
T = TypeVar("T")


def indexed(items: Iterable[T], *place: str | int) -> Iterator[tuple[Place, T]]:
    """Yield each item of the list at `place`, together with the item's own place."""
    return (((*place, index), item) for index, item in enumerate(items))


def format_place(place: Place) -> str:
    """Return `traffic[0].rate`, or `step 1: drain.node`: steps count from 1 everywhere."""
    match place:
        case ("steps", int(index), *rest):
            return f"step {index + 1}: {format_place(tuple(rest))}".removesuffix(": ")
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in place)
    return "".join(steps).removeprefix(".")


def locate(source: str, lines: dict[Place, int], place: Place) -> str:
    """Return `drain.yaml:14: step 1: drain.node`. A missing value gets its parent's line."""
    known = (lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in lines)
    line = next(known, None)
    return ": ".join(filter(None, (f"{source}:{line}" if line else source, format_place(place))))
