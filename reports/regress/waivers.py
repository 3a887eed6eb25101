"""Waivers: findings that someone has accepted, for a reason and until a date."""

from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Final, NoReturn

from msgspec import Struct

from twin.errors import InputError, suggest
from twin.reports.verdict.judgement import Finding
from twin.scenarios.documents import load_located
from twin.scenarios.places import Place, locate

FORMAT: Final = 1
_EXAMPLE: Final = "{id: ..., reason: ..., expires: 2030-01-31}"


class Waiver(Struct, frozen=True):
    reason: str
    # The last day on which it holds, in UTC.
    expires: date
    # Patterns, in which `*` stands for anything.
    id: str = "*"
    workload: str = "*"
    scenario: str = "*"

    def covers(self, scenario: str, finding: Finding) -> bool:
        return (
            fnmatchcase(scenario, self.scenario)
            and fnmatchcase(finding.id, self.id)
            and fnmatchcase(finding.workload or "", self.workload)
        )

    def __str__(self) -> str:
        return " ".join(each for each in (self.scenario, self.id, self.workload) if each != "*")


def read_waivers(path: Path) -> list[Waiver]:
    """Read a list of waivers, alone or under the key `waivers`."""
    try:
        documents = load_located(path.read_bytes(), str(path), as_text=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check --waivers") from None
    return [w for body, lines in documents for w in _Reader(str(path), lines).waivers(body)]


class _Reader:
    def __init__(self, source: str, lines: dict[Place, int]) -> None:
        self._source = source
        self._lines = lines

    def waivers(self, body: object) -> list[Waiver]:
        place: Place = ()
        if isinstance(body, dict):
            if (version := str(body.get("format", FORMAT))) != str(FORMAT):
                self._refuse(
                    ("format",), f"this release reads format {FORMAT}, not {version}; upgrade"
                )
            self._check_fields(body, ("format", "waivers"), place)
            body, place = body.get("waivers") or [], ("waivers",)
        if not isinstance(body, list):
            self._refuse(place, f"expected a list; write `waivers: [{_EXAMPLE}]`")
        return [self._waiver(entry, (*place, index)) for index, entry in enumerate(body)]

    def _waiver(self, entry: object, place: Place) -> Waiver:
        if not isinstance(entry, dict):
            self._refuse(place, f"expected a mapping; write {_EXAMPLE}")
        self._check_fields(entry, Waiver.__struct_fields__, place)
        for name in (*entry, "reason", "expires"):
            if not isinstance(entry.get(name), str) or not entry[name].strip():
                self._refuse((*place, name), f"needs a value; write {_EXAMPLE}")
        if "id" not in entry and "workload" not in entry:
            self._refuse(place, "waives nothing; add the finding's id, or its workload")
        try:
            expires = date.fromisoformat(entry["expires"])
        except ValueError:
            self._refuse((*place, "expires"), "not a date; write it like 2030-01-31")
        texts = {name: str(value) for name, value in entry.items() if name != "expires"}
        return Waiver(expires=expires, **texts)

    def _check_fields(self, mapping: dict[str, Any], known: tuple[str, ...], place: Place) -> None:
        for name in mapping:
            if name not in known:
                self._refuse((*place, name), f"no such field{suggest(str(name), known)}")

    def _refuse(self, place: Place, problem: str) -> NoReturn:
        raise InputError(f"{locate(self._source, self._lines, place)}: {problem}")
