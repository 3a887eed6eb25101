"""A scenario's step: one action, when it starts, and what a game day does it with."""

from typing import Annotated, Any, Final, Self

from pydantic import ValidationError, model_serializer, model_validator

from twin.errors import InputError, suggest
from twin.scenarios import fields, values
from twin.scenarios.actions import ACTIONS, Action, Wait
from twin.scenarios.fields import FieldError, Section, Syntax, first_error
from twin.scenarios.values import shown

SETTLED: Final = "settled"


class Via(Section):
    """How a game day does a step with the team's own tool. The twin plays the step's action."""

    command: fields.Text | None = None
    undo: fields.Text | None = None
    # A file of resources of any kind, which are created, and deleted afterwards.
    apply: fields.Text | None = None
    # How long the command may run, and its effect may take. None means --fault-timeout.
    timeout_ms: fields.Duration | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if not (self.command or self.apply):
            raise InputError("does nothing; give command or apply")
        self._require_one("command", "apply")
        if self.apply and self.undo is not None:
            raise FieldError("is for a command; what is applied is deleted, so remove it", "undo")
        if self.timeout_ms == 0:
            raise FieldError("cannot be 0; write it like 5m", "timeout")
        return self


class Step(Section):
    """One action. With `at` it starts then; without, when the step before it ends."""

    at_ms: fields.Duration | None = None
    action: Annotated[Action, Syntax(lambda action: action)]
    via: Via | None = None

    @classmethod
    def _rewrite(cls, data: dict[str, Any], context: Any) -> dict[str, Any]:
        if isinstance(data.get("action"), Action):
            return data
        verbs = [key for key in data if key not in ("at", "via")]
        action = next((ACTIONS[verb] for verb in verbs if verb in ACTIONS), None)
        for key in verbs:
            if action and key != action.verb:
                raise FieldError(f"is beside {action.verb}; {_fix_for_extra(key, action)}", key)
            if key not in ACTIONS:
                raise FieldError(f"no action {shown(key)}{suggest(key, ACTIONS)}", key)
        if action is None and "via" in data:
            raise InputError("has no action; name the one that via stands for, like failNode")
        if action is None:
            raise InputError("has no action; add one, like drain: {node: NAME}")
        if action is Wait and "via" in data:
            raise FieldError("stands for no action of the twin; name one in place of wait", "via")
        body = data.pop(action.verb)
        return {**data, "action": _read_action(action, body, context)}

    @model_serializer
    def _write(self) -> dict[str, Any]:
        at = {} if self.at_ms is None else {"at": values.format_duration(self.at_ms)}
        body = self.action.written()
        if isinstance(self.action, Wait):
            return {**at, Wait.verb: body.get("duration", SETTLED)}
        return {**at, self.action.verb: body, **({"via": self.via.written()} if self.via else {})}


def _fix_for_extra(key: str, action: type[Action]) -> str:
    if key in ACTIONS and key not in action.model_fields:
        return 'a step has one action, so begin a new step with "- "'
    if key in map(fields.written_name, action.model_fields):
        return f"indent it under {action.verb}"
    return 'a step has only its action, "at" and "via"'


def _read_action(action: type[Action], body: Any, context: Any) -> Action:
    verb = action.verb
    if action is Wait:
        try:
            return Wait(duration_ms=None if body == SETTLED else values.parse_duration(body))
        except InputError as error:
            raise FieldError(f'{error}, or "{SETTLED}"', verb) from None
    # As in kubectl, a dash at the end removes the taint.
    if verb == "taint" and isinstance(body, dict) and str(body.get("taint")).endswith("-"):
        action = ACTIONS["untaint"]
    try:
        return action.model_validate({} if body is None else body, context=context)
    except ValidationError as error:
        raise first_error(error, verb) from None
