"""The codes of findings, by which `expect` and `ignore` name them."""

from typing import Final

from twin.errors import InputError, suggest
from twin.scenarios.values import parse_text, shown

_GROUPS: Final = (
    # The default rules.
    "abort control-plane-down crash-loop dark drain-blocked drain-forced emptydir-lost error-rate "
    "job-failed misplaced never-ready oom pinned rollout-stuck short step-failed step-unfinished",
    # Notes.
    "already-short gated job-retried node-lost",
    # Broken expectations.
    "fails finding-missing finishes-within max-downtime max-error-rate max-unavailable min-ready "
    "min-serving recovers-within",
    # Doubts.
    "autoscaler budget-scale capacity-unseen claim-in-use daemonset-emptied finalizer gap job "
    "loop never-placed no-initial no-selector pdb-unseen pods-unseen resource-claims run-time "
    "service-emptied unchecked unknown-scheduler unmodelled-change unmodelled-owner "
    "unmodelled-plugin unsettled volumes-not-collected was-failing webhook-conditions "
    "webhook-unseen",
)
CODES: Final = frozenset(" ".join(_GROUPS).split())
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
