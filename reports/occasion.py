"""Where and when a real run took place, and what was restored after it."""

from datetime import datetime

from msgspec import Struct


class Restored(Struct, frozen=True):
    """Each change has a line for people."""

    undone: tuple[str, ...] = ()
    # Left on purpose, such as a field that someone has changed since.
    left: tuple[str, ...] = ()
    # Still in the cluster.
    failed: tuple[str, ...] = ()


class Occasion(Struct, frozen=True, rename="camel", omit_defaults=True):
    """These are keys of run.json. The twin's runs have none of them."""

    context: str = ""
    server: str = ""
    # Time zero, in the zone of the machine that ran it.
    started_at: datetime | None = None
    restored: Restored | None = None
