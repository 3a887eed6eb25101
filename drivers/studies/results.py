"""The file that keeps each finished run, so that an interrupted study resumes."""

import glob
import hashlib
import pickle
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Final

import msgspec

from twin import errors
from twin.drivers.inputs.snapshot.writing import encode_snapshot
from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.studies.trials import digest
from twin.errors import InputError
from twin.reports.folder import staged
from twin.reports.studies.outcome import Outcome

FORMAT: Final = 1
NAME: Final = "results.jsonl"


class _Header(msgspec.Struct):
    format: int
    # A digest of everything that outcomes depend on, other than their trials.
    inputs: str


class _Line(msgspec.Struct):
    trial: str
    outcome: Outcome


class ResultsFile:
    """Holds a header and a line for each run. It is reset if the cluster or the code changed."""

    def __init__(self, out: Path, prepared: PreparedCluster) -> None:
        self._path = out / NAME
        self.outcomes: dict[str, Outcome] = {}
        if not (out.exists() and any(out.iterdir())):
            with staged(out):
                pass
        header = _Header(FORMAT, _inputs_digest(prepared))
        content = self._path.read_bytes() if self._path.exists() else b""
        first, *lines = content.split(b"\n")
        if content and self._read_header(first) == header:
            for line in lines:
                # The last line may be cut short if the process was killed.
                with suppress(msgspec.DecodeError):
                    entry = msgspec.json.decode(line, type=_Line)
                    self.outcomes[entry.trial] = entry.outcome
            self._append(b"" if content.endswith(b"\n") else b"\n")
        else:
            self._path.write_bytes(msgspec.json.encode(header) + b"\n")

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        lines = [_Line(key, outcome) for key, outcome in outcomes.items() if not outcome.refusal]
        self._append(msgspec.json.Encoder().encode_lines(lines))

    def _append(self, data: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(data)

    def _read_header(self, line: bytes) -> _Header:
        try:
            header = msgspec.json.decode(line, type=_Header)
        except msgspec.DecodeError:
            problem = "twin did not write it; move it, or choose another --out"
            raise InputError(f"{self._path}: {problem}") from None
        if header.format > FORMAT:
            raise InputError(f"{self._path}: written by a newer k8s-twin; choose another --out")
        return header


@cache
def code_digest() -> str:
    """Hash the source code, because two builds with the same version number may differ."""
    root, hashed = Path(errors.__file__).parent, hashlib.blake2b()
    # Unlike Path.rglob, glob follows the links by which a checkout holds three of the layers.
    for name in sorted(glob.glob("**/*.py", root_dir=root, recursive=True)):  # noqa: PTH207
        hashed.update((root / name).read_bytes())
    return hashed.hexdigest()


def _inputs_digest(prepared: PreparedCluster) -> str:
    hashed = hashlib.blake2b()
    for chunk in encode_snapshot(prepared.base.snapshot):
        hashed.update(chunk)
    provenance = [sorted(each) for each in prepared.base.provenance]
    hashed.update(pickle.dumps(prepared.scheduler))
    facts = prepared.profile.written(), prepared.assumptions, prepared.doubts, provenance
    return digest([code_digest(), hashed.hexdigest(), facts])
