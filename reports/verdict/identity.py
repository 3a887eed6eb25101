"""Finding ids that stay the same across seeds and nights."""

import re
from typing import Final

from twin.refs import split_ref
from twin.run import InitialWorkload
from twin.scenarios.findings import Code

# What `generateName` appends, in the API server's alphabet.
_RANDOM_SUFFIX: Final = re.compile(r"-[bcdfghjklmnpqrstvwxz2456789]{5}$")
# A CronJob names its Jobs by their minute since 1970.
_SCHEDULED_SUFFIX: Final = re.compile(r"-\d{8,}$")


def finding_id(code: Code, ref: str, initial: InitialWorkload | None = None) -> str:
    namespace, kind, name = split_ref(ref)
    if kind == "Pod":
        # Static pods, and those that operators make for each node, end in the node's name.
        for pod in initial.pods if initial else ():
            name = name.removesuffix(f"-{pod.node}")
        name = _RANDOM_SUFFIX.sub("", name)
    elif kind == "Job":
        name = _RANDOM_SUFFIX.sub("", _SCHEDULED_SUFFIX.sub("", name))
    return f"{code}:{namespace}/{kind}/{name}"
