"""Raw objects as an API server gives them, and ways to mangle them."""

import copy
import json

from hypothesis import strategies as st

from tests.files import listing, write
from twin.drivers.inputs.cluster import read_snapshot


def item(api_version, kind, name, metadata=(), **body):
    stored = {"name": name, "uid": f"uid-{name}"}
    if kind not in ("Node", "Namespace"):
        stored["namespace"] = "default"
    return {"apiVersion": api_version, "kind": kind, "metadata": stored | dict(metadata), **body}


def node(name="a"):
    return item("v1", "Node", name, status={"allocatable": {"cpu": "4", "memory": "8Gi"}})


def pod(name="web", container=(), metadata=(), **spec):
    containers = [{"name": "main", "image": "web:1", **dict(container)}]
    spec = {"containers": containers, "nodeName": "a", **spec}
    return item("v1", "Pod", name, metadata, spec=spec, status={"phase": "Running"})


def read_items(folder, *items, dump=json.dumps):
    """Read a cluster of one node and `items`."""
    return read_snapshot([write(folder / "cluster", dump(listing(node(), *items)))])


ODD_VALUES = [None, "", "x", "1", 0, -1, 1.5, 2**70, True, [], {}, [None], [{}], [[]], {"a": {}}]


def _places(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from _places(inner, (*path, key))


@st.composite
def mutated(draw, raw):
    """Draws `raw` with one value replaced by an odd one."""
    raw = parent = copy.deepcopy(raw)
    *path, last = draw(st.sampled_from(list(_places(raw))))
    for key in path:
        parent = parent[key]
    parent[last] = copy.deepcopy(draw(st.sampled_from(ODD_VALUES)))
    return raw
