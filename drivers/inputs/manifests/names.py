"""The API server's rules for names, labels and selectors."""

from collections.abc import Iterator, Mapping
from typing import Final, TypeAlias

from twin.drivers.inputs.snapshot.fields import FieldError
from twin.model import names
from twin.model.selector import LabelSelector, NodeSelectorTerm, Requirement
from twin.scenarios.places import Place

Faults: TypeAlias = Iterator[FieldError]

_VALUE_RULE: Final = (
    "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
)


def name_faults(name: str, path: Place, *, dots: bool = False, most: int = 0) -> Faults:
    most = most or (names.MAX_SUBDOMAIN_LENGTH if dots else names.MAX_LABEL_LENGTH)
    if len(name) > most or not (names.is_dns_subdomain if dots else names.is_dns_label)(name):
        marks = "'-' and '.'" if dots else "'-'"
        rule = f"up to {most} lower-case letters, digits, {marks}, with no mark at either end"
        yield FieldError(path, f'"{name[:300]}" is not a valid name; use {rule}')


def key_faults(key: str, path: Place) -> Faults:
    if not names.is_qualified_name(key):
        yield FieldError(path, f'"{key}" is not a valid key; use [DOMAIN/] and {_VALUE_RULE}')


def value_faults(value: str, path: Place) -> Faults:
    if not names.is_label_value(value):
        yield FieldError(path, f'"{value}" is not a valid label value; use {_VALUE_RULE}')


def label_faults(labels: Mapping[str, str], path: Place) -> Faults:
    for key, value in labels.items():
        yield from key_faults(key, (*path, key))
        yield from value_faults(value, (*path, key))


def selector_faults(selector: LabelSelector | None, path: Place) -> Faults:
    if selector is None:
        return
    yield from label_faults(selector.match_labels, (*path, "matchLabels"))
    for index, requirement in enumerate(selector.match_expressions):
        here = (*path, "matchExpressions", index)
        if requirement.operator in ("Gt", "Lt"):
            fix = "use In, NotIn, Exists or DoesNotExist"
            yield FieldError((*here, "operator"), f"Gt and Lt only select nodes; {fix}")
        yield from _requirement_faults(requirement, here)
        for value in requirement.values:
            yield from value_faults(value, (*here, "values"))


def node_term_faults(term: NodeSelectorTerm, path: Place) -> Faults:
    for index, requirement in enumerate(term.match_expressions):
        yield from _requirement_faults(requirement, (*path, "matchExpressions", index))
    for index, field in enumerate(term.match_fields):
        one_name = field.key == "metadata.name" and len(field.values) == 1
        if not one_name or field.operator not in ("In", "NotIn"):
            problem = "takes only the key metadata.name, In or NotIn, and one value"
            yield FieldError((*path, "matchFields", index), f"{problem}; use matchExpressions")


def _requirement_faults(requirement: Requirement, path: Place) -> Faults:
    yield from key_faults(requirement.key, (*path, "key"))
    operator, count, here = requirement.operator, len(requirement.values), (*path, "values")
    if operator in ("In", "NotIn") and not count:
        yield FieldError(here, f"is required with {operator}; add it, or use Exists")
    elif operator in ("Exists", "DoesNotExist") and count:
        yield FieldError(here, f"is not allowed with {operator}; remove it, or use In")
    elif operator in ("Gt", "Lt") and count != 1:
        yield FieldError(here, f"must have one value with {operator}; give exactly one")


def range_faults(value: int | None, path: Place, least: int, most: int | None = None) -> Faults:
    if value is not None and (value < least or (most is not None and value > most)):
        allowed = f"{least} or more" if most is None else f"from {least} to {most}"
        yield FieldError(path, f"{value} is out of range; write {allowed}")
