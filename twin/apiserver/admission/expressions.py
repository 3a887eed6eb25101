"""Evaluates a policy's CEL expressions, and tells a real error from what the twin cannot know.

Upstream: k8s.io/apiserver/pkg/admission/plugin/cel/compile.go,
k8s.io/apiserver/pkg/admission/plugin/cel/composition.go,
k8s.io/apiserver/pkg/cel/library/quantity.go.
"""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, Final, Literal

from twin.model.admission_policy import Expression
from twin.model.quantity import parse_quantity

_VARIABLE: Final = re.compile(r"(?<![\w.])variables\.(\w+)")
_STRING: Final = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# The keys of these maps are chosen by users, so they are no fields.
_MAPS: Final = r"(?:labels|annotations|data|nodeSelector|requests|limits)\b"
_WORDS: Final = re.compile(
    rf"""\.\??\s*({_MAPS})(?:\.\??\w+\b(?!\()|\[\??(?:{_STRING})\])?"""
    r"|\.\??\s*([A-Za-z_]\w*)\b(?!\s*\()"
    r"""|(?<=[\w)\]])\[\??['"](\w+)['"]\]"""
    rf"""|['"]([a-z]\w*)['"]\s+in\s(?!\s*(?:\[|[\w.?]*\b{_MAPS}))"""
    r"|\b(oldObject|namespaceObject|authorizer|userInfo)\b"
    rf"|{_STRING}|//[^\n]*"
)


@lru_cache(maxsize=4096)
def composed(expression: str, variables: tuple[Expression, ...]) -> str:
    """Return the expression with the variables that it uses, each evaluated only when needed."""
    for variable in reversed(variables):
        if variable.name in _VARIABLE.findall(expression):
            expression = f"cel.bind(_{variable.name}, {variable.expression}\n, {expression}\n)"
    # As a name of its own, the user can be left out, and is then unknown rather than absent.
    return _VARIABLE.sub(r"_\1", expression).replace("request.userInfo", "userInfo")


@lru_cache(maxsize=4096)
def fields_read(expression: str) -> frozenset[str]:
    """Return the names of the fields that the expression may read, at whatever depth."""
    return frozenset(word for words in _WORDS.findall(expression) for word in words if word)


def evaluate(expression: str, known: Mapping[str, Any]) -> bool | Literal["error", "unknown"]:
    """`error` is one that the API server would meet too. What is not in `known` is unknown."""
    program, whole = _compiled(expression, frozenset(known))
    try:
        value = program.eval(data=known).value() if program else None
    except (RuntimeError, TypeError, ValueError, OverflowError):
        return "unknown"
    if isinstance(value, bool):
        return value
    return "error" if whole and str(value).startswith("NOT_FOUND: Key not found") else "unknown"


@lru_cache(maxsize=4096)
def _compiled(expression: str, names: frozenset[str]) -> tuple[Any, bool]:
    """Return the program, if any, and whether all of its functions and names are known."""
    # Unchecked, `true || unknown()` still has a value.
    for whole in (True, False):
        try:
            return _environment(names).compile(expression, disable_check=not whole), whole
        except RuntimeError:
            continue
    return None, False


@cache
def _environment(names: frozenset[str]) -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

    number, pair = cel.Type.DOUBLE, [cel.Type.DOUBLE, cel.Type.DOUBLE]
    quantities: dict[str, tuple[Any, ...]] = {
        "quantity": (number, [cel.Type.STRING], False, lambda q: float(parse_quantity(q, 10**9))),
        "isLessThan": (cel.Type.BOOL, pair, True, lambda a, b: a < b),
        "isGreaterThan": (cel.Type.BOOL, pair, True, lambda a, b: a > b),
        "compareTo": (cel.Type.INT, pair, True, lambda a, b: (a > b) - (a < b)),
    }
    return cel.NewEnv(
        variables=dict.fromkeys(names, cel.Type.DYN),
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
        functions=[cel.FunctionDecl(n, [cel.Overload(n, *rest)]) for n, rest in quantities.items()],
    )
