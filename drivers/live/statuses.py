"""Words the Status with which an API server refuses a request, without any value that it quotes.

A quoted value may be a secret, and these words go into the timeline.
"""

import re

import msgspec


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""
    field: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class Status(msgspec.Struct):
    reason: str = ""
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


def explain_status(code: int, status: Status) -> str:
    if denied := re.search(r"(admission webhook|ValidatingAdmissionPolicy) \S+", status.message):
        return f"denied by {denied[0]}"
    if code == 422 and status.details.causes:
        return "; ".join(map(_explain_cause, status.details.causes))
    if code in (400, 422) or not status.message:
        return f"{status.reason or 'refused'} (HTTP {code})"
    budgets = (cause.message for cause in status.details.causes if code == 429)
    return " ".join([without_values(status.message), *budgets])


def without_values(message: str) -> str:
    """Cut an API message where it starts to quote a value, a diff or a policy's own words."""
    quoting = r"\n|(?<=Invalid value)|(?<=Unsupported value)|(?<= request):"
    return re.split(quoting, message, maxsplit=1)[0][:400]


def _explain_cause(cause: _Cause) -> str:
    if cause.reason in ("FieldValueForbidden", "FieldValueRequired"):
        return f"{cause.field}: {without_values(cause.message)}"
    return f"{cause.field}: {cause.message.partition(':')[0]}"
