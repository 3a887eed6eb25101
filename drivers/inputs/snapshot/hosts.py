"""Finds the Services that a text names as hosts. Nothing of the text itself is returned."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Final, TypeAlias

from twin.model.policy import Service
from twin.model.routes import Host

# The ports of each Service, by its key.
Services: TypeAlias = Mapping[str, Collection[int]]

# Other ways of writing, each with what takes its place before hosts are looked for.
_REWRITES: Final = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?m)(?:^[ \t]*(?://|;)|(?<!\S)#).*", ""),  # Comments.
        (r"\$\{[\w.]+:-?([^{}\s]*)\}", r"\1"),  # A variable's default, as in `${HOST:db}`.
        # A URL's user and password, up to the last `@`, since a password may hold nearly anything.
        (r"""(?<=://)[^\s/@:?]*(?::(?!\d+[/,?])(?:(?!://)[^\s"']){0,256})?@""", ""),
        (r"\b(?:s3a?|gs|file|unix)://\S*", ""),  # A bucket or a path.
        (r"(?<=[=\s])tcp:(?=\w)|\bdns:/*", "tcp://"),
        (r"<(\w+)>|=>", r" \1: "),  # XML and PHP.
        (r"\n[ \t]*- +(?=\S+[ \t]*(?:\n|$))", ","),  # An entry of a list in YAML.
    )
)
# `$(NAMESPACE)` and the like, in the place of a namespace, nearly always stand for the pod's own.
_VARIABLE: Final = re.compile(r"(?<=\w)\.\$[({]\w+[)}]")
# A host, if it begins a word, a URL or an entry of a list, and is not the start of a longer word.
_HOST: Final = re.compile(
    r"(?:(?P<scheme>://|@)|(?<![\w./$:%-]))(?P<host>[a-z0-9][a-z0-9.-]{0,252}+)"
    r"(?:(?P<port>:(?:\d{1,5}|\$))|(?![\w=@:+]))"
)
# The name that a value is given under, as in `key: value`, `key=value` or `--key value`.
_KEY: Final = re.compile(r"""(?:([?&]?[\w.-]+)["']?\s*[:=]|(?<!\S)(-[\w-]+)\s)[\s"'\[,]*$""")
_LIST_BEFORE: Final = re.compile(r"""(?:[\w.:-]*[\w.-]["']?\s*[,;][\s"']*)+$""")
_LOOK_BACK: Final = 200
# The three patterns below are for names in lower case, with `_` between their words.
# What is given under such a name is never called, even if it looks like an address.
_NEVER: Final = re.compile(
    r"(?:^|_)(?:no_?proxy|allowed|cors|origins|advertised?|otel)(?:_|$)"
    r"|(?:image|image_ref|password|token|issuer|audience|dd_service)$"
)
# A word on its own is a host, unless its name says that it is something else.
_NO_HOST: Final = re.compile(
    r"^[?&]|^_[^h]$|(?:^|_)(?:user|username|(?<!host_)(?<!service_)(?<!server_)name|dbname|pass"
    r"|pwd|secret|key|(?<=_)db|database|schema|namespace|env|environment|type|kind|driver|dialect"
    r"|engine|adapter|vendor|provider|client|connection|store|storage|exporter|mode|role|profile"
    r"|topic|queue|group|id|label|tag|prefix|bucket|catalog|index|component|app|process|tier|team"
    r"|admin|version|level|format|protocol|scheme|dir|path|(?<!data_)source)s?$"
)
# In a file, where any word may occur, it is a host only if its name says so.
_SAYS_HOST: Final = re.compile(
    r"(?:host|hostname|addr|address|server|service|broker|url|endpoint|upstream)(?:e?s)?$"
)


def ports_of(services: Iterable[Service]) -> dict[str, Collection[int]]:
    return {each.key: [port.port for port in each.spec.ports] for each in services}


def hosts_in(text: str, name: str, namespace: str, services: Services) -> Iterator[Host]:
    """`name` is that of the variable or the key that holds the text, and may be empty."""
    if _NEVER.search(name := _words(name)):
        return
    in_file = "\n" in text.strip()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _VARIABLE.sub(f".{namespace}", text)
    for found in _HOST.finditer(text):
        if (host := _resolved(found["host"], namespace, services)) is None:
            continue
        start = found.start()
        before = _LIST_BEFORE.sub("", text[max(0, start - _LOOK_BACK) : start])
        given = _KEY.search(re.sub(r"[\w+:]+$", "", before) if found["scheme"] else before)
        under = _words(given[1] or given[2]) if given else "" if before.strip(" \"'[") else name
        address = found["scheme"] or found["port"] or "." in found["host"].rstrip(".")
        if not _NEVER.search(under) and (address or _names_host(under, in_file=in_file)):
            # Only a port of the Service is kept, since other digits may be a password.
            wanted = (found["port"] or "")[1:] or ("80" if found["scheme"] else "")
            port = next((each for each in services[host.service] if str(each) == wanted), None)
            yield Host(host.service, port, host.ordinal)


def _words(name: str) -> str:
    return re.sub(r"[.-]+|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _names_host(name: str, *, in_file: bool) -> bool:
    if not name or _NO_HOST.search(name):
        return False
    return not in_file or bool(_SAYS_HOST.search(name))


def _resolved(host: str, namespace: str, services: Services) -> Host | None:
    """Resolve `api`, `api.shop` or `api.shop.svc.DOMAIN`, perhaps after the name of a pod."""
    labels = host.rstrip(".").split(".")
    if "svc" in labels[2:4]:
        labels = labels[: labels.index("svc", 2)]
    if len(labels) <= 2 and (key := f"{[namespace, *labels[1:]][-1]}/{labels[0]}") in services:
        return Host(key)
    # Only a StatefulSet's pod, which ends in its ordinal, has a name under a Service's.
    ordinal = labels[0].rpartition("-")[2]
    if len(labels) in (2, 3) and ordinal.isdecimal() and len(ordinal) < 4:
        key = f"{[namespace, *labels[2:]][-1]}/{labels[1]}"
        return Host(key, None, int(ordinal)) if key in services else None
    return None
