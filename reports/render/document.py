"""Any value as the JSON that standard output gets."""

import json

import msgspec


def json_document(document: object) -> str:
    # ASCII only, so that no control character reaches a terminal.
    compact = json.dumps(msgspec.to_builtins(document)).replace("\x7f", "\\u007f")
    return msgspec.json.format(compact, indent=2) + "\n"
