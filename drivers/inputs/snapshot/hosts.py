"""Finds the Services that a text names as hosts. Only the Services' names are returned."""

import re
from collections.abc import Container, Iterator
from typing import Final

# A URL's user and password, up to the last `@`, since a password may hold nearly anything.
_USER: Final = re.compile(r"""(?<=://)[^\s/@:]*(?::(?!\d+[/,])(?:(?!://)[^\s"']){0,256})?@""")
_COMMENT: Final = re.compile(r"(?m)^\s*(?:#|//).*")
# `$(NAMESPACE)` and the like, in the place of a namespace, nearly always stand for the pod's own.
_VARIABLE: Final = re.compile(r"(?<=\w)\.\$[({]\w+[)}]")
# A host, if it begins a word, a URL or an entry of a list, and is not the start of a longer word.
_HOST: Final = re.compile(
    r"(?:(?P<scheme>://|:///|@)|(?<![\w./$:%-]))"
    r"(?P<host>[a-z0-9][a-z0-9.-]{0,252}+)(?P<port>:[\d$])?(?(port)|(?![\w=@:+]))"
)
# The name that a value is given under, as in `key: value`, `key=value` or `--key value`.
_KEY: Final = re.compile(r"""(?:([\w.-]+)["']?\s*[:=]|(?<!\S)(-[\w-]+)\s)[\s"'\[]*$""")
_LIST_BEFORE: Final = re.compile(r"""(?:[\w.:-]+["']?\s*[,;][\s"']*)+$""")
_LOOK_BACK: Final = 200
# What is given under such a name is never called, even if it looks like an address.
_NEVER: Final = re.compile(
    r"(?i)no_?proxy|allowed|origin|cors|issuer|audience|advertise|(?:image|password|token)$"
)
# A word on its own is a host, unless its name says that it is something else.
_NO_HOST: Final = re.compile(
    r"(?i)(?:user|(?<!host)(?<!host_)(?<!service_)(?<!server_)name|pass|pwd|secret|key|[_-]db"
    r"|database|schema|namespace|env|environment|type|kind|driver|dialect|engine|adapter"
    r"|vendor|provider|mode|role|profiles?|topic|queue|group|(?<![a-z])id|labels?|tags?|prefix|bucket"
    r"|index|component|app|tier|team|version|level|format|protocol|scheme|dir|path)s?$"
)
# In a file, where any word may occur, it is a host only if its name says so.
_SAYS_HOST: Final = re.compile(
    r"(?i)(?:host|hostname|addr|address|server|url|endpoint|upstream)s?$"
)


def services_in(text: str, name: str, namespace: str, services: Container[str]) -> Iterator[str]:
    """`name` is that of the variable or the key that holds the text, and may be empty."""
    if _NEVER.search(name):
        return
    in_file = "\n" in text.strip()
    text = _VARIABLE.sub(f".{namespace}", _USER.sub("", _COMMENT.sub("", text)))
    for found in _HOST.finditer(text):
        key = _service_of(found["host"], namespace, services)
        if key is None:
            continue
        start = found.start()
        before = _LIST_BEFORE.sub("", text[max(0, start - _LOOK_BACK) : start])
        given = _KEY.search(re.sub(r"[\w+:]+$", "", before) if found["scheme"] else before)
        under = (given[1] or given[2]) if given else "" if before.strip(" \"'[") else name
        address = found["scheme"] or found["port"] or "." in found["host"].rstrip(".")
        if not _NEVER.search(under) and (address or _names_host(under, in_file=in_file)):
            yield key


def _names_host(name: str, *, in_file: bool) -> bool:
    return bool(name and (_SAYS_HOST.search(name) or not (in_file or _NO_HOST.search(name))))


def _service_of(host: str, namespace: str, services: Container[str]) -> str | None:
    """Resolve `api`, `api.shop` or `api.shop.svc.DOMAIN`, perhaps after the name of a pod."""
    labels = host.rstrip(".").split(".")
    if "svc" in labels[2:4]:
        end = labels.index("svc", 2)
        candidates = [f"{labels[end - 1]}/{labels[end - 2]}"]
    elif len(labels) == 1:
        candidates = [f"{namespace}/{labels[0]}"]
    else:
        candidates = [f"{labels[-1]}/{labels[-2]}"] if len(labels) == 2 else []
        # Only a StatefulSet's pod, which ends in its ordinal, has a name under a Service's.
        if labels[0].rpartition("-")[2].isdecimal() and len(labels) <= 3:
            candidates.append(f"{labels[2] if labels[2:] else namespace}/{labels[1]}")
    return next((key for key in candidates if key in services), None)
