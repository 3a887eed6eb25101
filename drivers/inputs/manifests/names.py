"""The API server's rules for names, labels and selectors."""

from collections.abc import Mapping
from math import inf
from typing import Final

from twin.drivers.inputs.snapshot.fields import FieldError, FieldErrors
from twin.model import names
from twin.model.selector import LabelSelector, NodeSelectorTerm, Requirement
from twin.scenarios.places import Place, indexed

_VALUE_RULE: Final = (
    "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
)


def validate_name(name: str, path: Place, *, dots: bool = False, most: int = 0) -> FieldErrors:
    most = most or (names.MAX_SUBDOMAIN_LENGTH if dots else names.MAX_LABEL_LENGTH)
    if len(name) > most or not (names.is_dns_subdomain if dots else names.is_dns_label)(name):
        marks = "'-' and '.'" if dots else "'-'"
        rule = f"up to {most} lower-case letters, digits, {marks}, with no mark at either end"
        yield FieldError(path, f'"{name[:300]}" is not a valid name; use {rule}')


def validate_key(key: str, path: Place) -> FieldErrors:
    if not names.is_qualified_name(key):
        yield FieldError(path, f'"{key}" is not a valid key; use [DOMAIN/] and {_VALUE_RULE}')


def validate_label_value(value: str, path: Place) -> FieldErrors:
    if not names.is_label_value(value):
        yield FieldError(path, f'"{value}" is not a valid label value; use {_VALUE_RULE}')


def validate_labels(labels: Mapping[str, str], path: Place) -> FieldErrors:
    for key, value in labels.items():
        yield from validate_key(key, (*path, key))
        yield from validate_label_value(value, (*path, key))


def validate_selector(selector: LabelSelector | None, path: Place) -> FieldErrors:
    if selector is None:
        return
    yield from validate_labels(selector.match_labels, (*path, "matchLabels"))
    for here, requirement in indexed(selector.match_expressions, *path, "matchExpressions"):
        if requirement.operator in ("Gt", "Lt"):
            fix = "use In, NotIn, Exists or DoesNotExist"
            yield FieldError((*here, "operator"), f"Gt and Lt only select nodes; {fix}")
        yield from _validate_requirement(requirement, here)
        for value in requirement.values:
            yield from validate_label_value(value, (*here, "values"))


def validate_node_term(term: NodeSelectorTerm, path: Place) -> FieldErrors:
    for index, requirement in enumerate(term.match_expressions):
        yield from _validate_requirement(requirement, (*path, "matchExpressions", index))
    for index, field in enumerate(term.match_fields):
        one_name = field.key == "metadata.name" and len(field.values) == 1
        if not one_name or field.operator not in ("In", "NotIn"):
            problem = "takes only the key metadata.name, In or NotIn, and one value"
            yield FieldError((*path, "matchFields", index), f"{problem}; use matchExpressions")


def _validate_requirement(requirement: Requirement, path: Place) -> FieldErrors:
    yield from validate_key(requirement.key, (*path, "key"))
    operator, count, here = requirement.operator, len(requirement.values), (*path, "values")
    if operator in ("In", "NotIn") and not count:
        yield FieldError(here, f"is required with {operator}; add it, or use Exists")
    elif operator in ("Exists", "DoesNotExist") and count:
        yield FieldError(here, f"is not allowed with {operator}; remove it, or use In")
    elif operator in ("Gt", "Lt") and count != 1:
        yield FieldError(here, f"must have one value with {operator}; give exactly one")


def validate_range(value: int | None, path: Place, least: int, most: float = inf) -> FieldErrors:
    if value is not None and not least <= value <= most:
        allowed = f"{least} or more" if most == inf else f"from {least} to {most}"
        yield FieldError(path, f"{value} is out of range; write {allowed}")
