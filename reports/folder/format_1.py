"""Gives a `reason` to the rows of a timeline that release 0.1.0 wrote without that column.

That release said these things in its `cause` alone. Its sentences are fixed, so this table is too.
"""

from typing import Final

from twin.events import Event, Reason, refusal_reason, unschedulable_reason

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


def with_reason(row: Event) -> Event:
    if row.event == "unschedulable":
        return row._replace(reason=unschedulable_reason(row.detail))
    if row.event == "createRefused":
        return row._replace(reason=refusal_reason(row.detail))
    sentences = _SENTENCES.get(row.event, {}).items()
    return next((row._replace(reason=code) for words, code in sentences if words in row.cause), row)
