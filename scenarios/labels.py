"""Selectors, taints and labels in kubectl's syntax."""

import re
from typing import Final, NamedTuple, cast, get_args

from twin.errors import InputError, suggest
from twin.model.names import is_label_value, is_qualified_name
from twin.model.node import Effect, Taint
from twin.model.selector import LabelSelector, Requirement
from twin.scenarios.values import parse_text, shown

_EFFECTS: Final = get_args(Effect)
_SET: Final = re.compile(r"(\S+)\s+(in|notin)\s*\(([^()]*)\)")
_COMPARISON: Final = re.compile(r"([^=!<>]*)(==|!=|=|<|>)(.*)", re.DOTALL)
_MAX_SELECTOR_LENGTH: Final = 2**20
_RULE: Final = "use up to 63 letters, digits and -_. with a letter or digit at each end"


class TaintRemoval(NamedTuple):
    """Names taints by key, and by effect if one is given."""

    key: str
    effect: Effect | None = None

    def matches(self, taint: Taint) -> bool:
        return taint.key == self.key and self.effect in (None, taint.effect)

    def __str__(self) -> str:
        return f"{self.key}:{self.effect}" if self.effect else self.key


class LabelChange(NamedTuple):
    key: str
    # None removes the label.
    value: str | None

    def __str__(self) -> str:
        return f"{self.key}-" if self.value is None else f"{self.key}={self.value}"


def parse_key(value: object) -> str:
    """Parse a qualified name: the key of a label or taint, or a scheduling gate."""
    key = parse_text(value).strip()
    if not is_qualified_name(key):
        raise InputError(f"{shown(key)} is not a valid key; write it like app or example.com/app")
    return key


def parse_selector(value: object) -> LabelSelector:
    if isinstance(value, LabelSelector):
        return value
    example = 'write it like app=web or "tier in (a,b),!canary"'
    if not isinstance(value, str) or not value.strip() or len(value) > _MAX_SELECTOR_LENGTH:
        raise InputError(f"{shown(value)} is not a selector; {example}")
    labels: dict[str, str] = {}
    expressions: list[Requirement] = []
    for term in _terms(value):
        try:
            requirement, is_equality = _requirement(term.strip())
        except InputError as error:
            problem = str(error).rpartition(";")[0]
            raise InputError(f"{shown(value)} is not a selector ({problem}); {example}") from None
        if is_equality and requirement.key not in labels:
            labels[requirement.key] = requirement.values[0]
        else:
            expressions.append(requirement)
    return LabelSelector(labels, tuple(expressions))


def parse_taint(value: object) -> Taint:
    if isinstance(value, Taint):
        return value
    key, taint_value, effect = _split_taint(parse_text(value).strip())
    if effect is None:
        fix = f'write "{value}:NoExecute" or "{value}:NoSchedule"'
        raise InputError(f"the taint {shown(value)} has no effect; {fix}")
    return Taint(key=key, value=taint_value, effect=effect)


def format_taint(taint: Taint) -> str:
    return f"{taint.key}={taint.value}:{taint.effect}" if taint.value else str(taint)


def parse_taint_removal(value: object) -> TaintRemoval:
    if isinstance(value, Taint | TaintRemoval):
        return TaintRemoval(value.key, value.effect)
    key, _, effect = _split_taint(parse_text(value).strip().removesuffix("-"))
    return TaintRemoval(key, effect)


def parse_label_change(value: object) -> LabelChange:
    if isinstance(value, LabelChange):
        return value
    text = parse_text(value).strip()
    key, equals, label_value = text.partition("=")
    if equals:
        return LabelChange(parse_key(key), _parse_value(label_value))
    if text.endswith("-"):
        return LabelChange(parse_key(text[:-1]), None)
    raise InputError(f"{shown(text)} is not a label; write key=value, or key- to remove one")


def _parse_value(text: str) -> str:
    text = text.strip()
    if not is_label_value(text):
        raise InputError(f"{shown(text)} is not a valid value; {_RULE}")
    return text


def _terms(text: str) -> list[str]:
    """Split at the commas outside parentheses."""
    terms: list[list[str]] = []
    inside = False
    for piece in text.split(","):
        if not inside:
            terms.append([])
        terms[-1].append(piece)
        inside = (inside or "(" in piece) and ")" not in piece
    return [",".join(pieces) for pieces in terms]


def _requirement(term: str) -> tuple[Requirement, bool]:
    """Return the requirement, and whether it was written as an equality."""
    if match := _SET.fullmatch(term):
        values = tuple(map(_parse_value, match[3].split(",")))
        key = parse_key(match[1])
        return Requirement(key, "In" if match[2] == "in" else "NotIn", values), False
    if match := _COMPARISON.fullmatch(term):
        key, sign, values = parse_key(match[1]), match[2], (_parse_value(match[3]),)
        if sign in ("<", ">"):
            if not values[0].isdigit():
                raise InputError(f"{sign} needs a whole number; write one")
            return Requirement(key, "Lt" if sign == "<" else "Gt", values), False
        return Requirement(key, "NotIn" if sign == "!=" else "In", values), sign != "!="
    if term.startswith("!"):
        return Requirement(parse_key(term[1:]), "DoesNotExist"), False
    return Requirement(parse_key(term), "Exists"), False


def _split_taint(text: str) -> tuple[str, str, Effect | None]:
    pair, colon, effect = text.partition(":")
    key, _, value = pair.partition("=")
    key, value = parse_key(key), _parse_value(value)
    if colon and effect not in _EFFECTS:
        if (meant := effect.partition("-")[0]) in _EFFECTS:
            raise InputError(
                f'a taint has no duration, so {shown(text)} is not one; write "{pair}:{meant}", '
                "then add an untaint step, or tolerationSeconds to the pods"
            )
        raise InputError(f"no taint effect {shown(effect)}{suggest(effect, _EFFECTS)}")
    return key, value, cast("Effect", effect) if colon else None
