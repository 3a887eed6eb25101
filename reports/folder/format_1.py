"""Gives a `reason` to the rows of a timeline that release 0.1.0 wrote without that column.

That release said these things in its `cause` alone. Its sentences are fixed, so this table is too.
"""

from typing import Final

from twin.events import Reason, unschedulable_reason

_SENTENCES: Final[dict[str, dict[str, Reason]]] = {
    "terminating": {"was drained": "Drained", "was forced": "DrainForced"},
    "failed": {
        "no controller": "NoController",
        "calling webhook": "WebhookFailed",
        "still Terminating": "StillTerminating",
    },
    "desired": {"created": "Created", "deleted": "Deleted"},
    "crashed": {"its heartbeats stopped": "HeartbeatsStopped"},
    "tainted": {"set as ": "WithValue"},
}


def reason_of(event: str, detail: str, cause: str) -> Reason:
    if event == "unschedulable":
        return unschedulable_reason(detail)
    return next((code for words, code in _SENTENCES.get(event, {}).items() if words in cause), "")
