"""The codes of findings, by which `expect` and `ignore` name them."""

from typing import Final, Literal, get_args

from twin.errors import InputError, suggest
from twin.run import DoubtCode
from twin.scenarios.values import parse_text, shown

# docs/verdict.md explains each.
# fmt: off
DefaultCode = Literal[
    "abort", "cannot-restart", "control-plane-down", "crash-loop", "customer-impact", "dark",
    "drain-blocked", "drain-forced", "emptydir-lost", "error-rate", "failover", "job-failed",
    "misplaced", "never-ready", "oom", "pinned", "port-closed", "pull-failed", "rollout-stuck",
    "short", "step-failed", "step-unfinished",
]
NoteCode = Literal["addon-stopped", "already-short", "gated", "job-retried", "node-lost"]
ExpectationCode = Literal[
    "fails", "finding-missing", "finishes-within", "max-downtime", "max-error-rate", "max-latency",
    "max-lost-seconds", "max-unavailable", "min-ready", "min-serving", "recovers-within",
]
# fmt: on
# The verdict raises these doubts itself, and a run brings those of `DoubtCode`.
VerdictDoubtCode = Literal["gap", "loop", "no-initial", "unchecked", "unsettled"]
Code = Literal[DefaultCode, NoteCode, ExpectationCode, VerdictDoubtCode, DoubtCode]
CODES: Final[frozenset[str]] = frozenset(get_args(Code))
ERROR_RATES: Final[tuple[Code, ...]] = ("error-rate", "max-error-rate")
LOST_SECONDS: Final[tuple[Code, ...]] = ("customer-impact", "max-lost-seconds")
ON_REQUESTS: Final[tuple[Code, ...]] = (*ERROR_RATES, *LOST_SECONDS, "max-latency")
# A live run's doubt about a resource that it could not watch, which follows the dash.
_UNWATCHED: Final = "unwatched-"


def parse_finding(value: object) -> str:
    """Return a code, or an id: a code, a colon and a subject."""
    text = parse_text(value).strip()
    code = text.partition(":")[0]
    if code not in CODES and not code.startswith(_UNWATCHED):
        raise InputError(f"no finding has the code {shown(code)}{suggest(code, CODES)}")
    return text


def parse_code(value: object) -> str:
    code, colon, _ = parse_finding(value).partition(":")
    if colon:
        raise InputError(f'is an id; write its code, "{code}", and name the workload beside it')
    return code
