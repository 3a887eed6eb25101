"""Finds out whether a file that cannot be read holds objects that the twin needs.

Only an object's own kind counts. An owner's, an event's subject's or a chart's setting does not.
The file may be cut short or be a template, so its text is searched.
"""

import re
from typing import Final

from twin.model.configuration import CONFIGURATION_KINDS
from twin.model.snapshot import BUILT_IN_KINDS

_KINDS: Final = (
    rb"(?:%b)(?:List)?\b"
    % "|".join(kind for kind in BUILT_IN_KINDS if kind not in CONFIGURATION_KINDS).encode()
)
# A top-level field other than `items`, with the lines under it.
_YAML_BLOCK: Final = re.compile(rb"(?m)^(?!items:)\w[^\n:]*:[ \t\r]*\n(?:(?: |- )[^\n]*\n?)+")
_YAML_KIND: Final = re.compile(
    rb"""(?m)^(?:- |  )?[Kk]ind: *["']?%b|^(?:- )?apiVersion: *(?:apps|policy|batch)/""" % _KINDS
)
_JSON_KIND: Final = re.compile(rb'"kind": ?"%b' % _KINDS)
_JSON_TOKEN: Final = re.compile(
    rb'(?P<kind>%b"?)|(?P<items>"items": ?\[)|(?P<field>: ?[\[{])|(?P<open>[\[{])|(?P<close>[]}])'
    rb'|"(?:[^"\\\n]|\\.)*+"' % _JSON_KIND.pattern
)


def holds_needed_kind(data: bytes) -> bool:
    if _YAML_KIND.search(data) and _YAML_KIND.search(_YAML_BLOCK.sub(b"", data)):
        return True
    # How many brackets deep the search is inside a field other than `items`.
    depth = 0
    for token in _JSON_TOKEN.finditer(data) if _JSON_KIND.search(data) else ():
        match token.lastgroup:
            case "kind" if not depth:
                return True
            case "field":
                depth += 1
            case "open" | "items" if depth:
                depth += 1
            case "close" if depth:
                depth -= 1
    return False
