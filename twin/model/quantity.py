"""Resource quantities and int-or-percent values.

Upstream: k8s.io/apimachinery/pkg/api/resource/quantity.go,
k8s.io/apimachinery/pkg/util/intstr/intstr.go.
"""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Final, TypeAlias

from twin.errors import InputError

Quantity: TypeAlias = str | int | float
IntOrPercent: TypeAlias = int | str

CPU: Final = "cpu"
MEMORY: Final = "memory"
PODS: Final = "pods"
MAX_AMOUNT: Final = 2**63 - 1

_SUFFIXES: Final[dict[str, Fraction]] = {
    **{unit: Fraction(1000) ** (i - 3) for i, unit in enumerate([*"num", "", *"kMGTPE"])},
    **{f"{unit}i": Fraction(1024) ** (i + 1) for i, unit in enumerate("KMGTPE")},
}
_QUANTITY: Final = re.compile(
    r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))(?:[eE]([+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]?))",
    re.ASCII,
)


@lru_cache(maxsize=8192)
def parse_quantity(quantity: Quantity, scale: int = 1) -> int:
    """Return `quantity` times `scale`, rounded up. Upstream: ParseQuantity, ScaledValue."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if match is None:
        raise InputError(f'"{quantity}" is not a quantity; write it like 500m, 2 or 1.5Gi')
    number, exponent, suffix = match.groups()
    factor = Fraction(10) ** int(exponent) if exponent else _SUFFIXES[suffix]
    return min(math.ceil(Fraction(number) * factor * scale), MAX_AMOUNT)


@lru_cache(maxsize=8192)
def amount(resource: str, quantity: Quantity) -> int:
    """Return millicores for CPU, and whole units for every other resource."""
    return parse_quantity(quantity, 1000 if resource.rpartition(".")[2] == CPU else 1)


def amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: amount(resource, value) for resource, value in quantities.items()}


def format_amount(resource: str, value: int) -> str:
    """Return the shortest exact quantity for an `amount`."""
    if resource.rpartition(".")[2] == CPU:
        return f"{value}m" if value % 1000 else str(value // 1000)
    for suffix in ("Ti", "Gi", "Mi", "Ki"):
        if value and not value % _SUFFIXES[suffix]:
            return f"{value // _SUFFIXES[suffix]}{suffix}"
    return str(value)


@lru_cache(maxsize=1024)
def scaled(value: IntOrPercent, total: int, *, round_up: bool) -> int:
    """Resolve an integer, or a percentage of `total`. Upstream: GetScaledValueFromIntOrPercent."""
    if isinstance(value, int):
        return value
    if not re.fullmatch(r"\d{1,9}%", value, re.ASCII):
        raise InputError(f'"{value}" is neither an integer nor a percentage; write 1 or "25%"')
    hundredths = int(value[:-1]) * total
    return -(-hundredths // 100) if round_up else hundredths // 100
