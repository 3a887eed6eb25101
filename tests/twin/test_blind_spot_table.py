"""Every field that a real API server has, of the kinds that we read, has its place in the table."""

import copy

import pytest
from msgspec import inspect

from twin.drivers.inputs.schema import schema
from twin.model.blind_spots import ROWS, TABLE
from twin.model.snapshot import BUILT_IN_KINDS, CUSTOM_KINDS, KINDS


@pytest.fixture(scope="module")
def schemas(start_control_plane):
    server, found = start_control_plane(), {}
    for version in {cls.served_at for cls in BUILT_IN_KINDS.values()}:
        prefix = "apis" if "/" in version else "api"
        found |= server.get(f"/openapi/v3/{prefix}/{version}")["components"]["schemas"]
    for kind in CUSTOM_KINDS:
        version = KINDS[kind].served_at.rpartition("/")[2]
        found[f"custom.{version}.{kind}"] = found[_add_custom(kind, found)]
    return found


def _add_custom(name, schemas):
    """No plain API server has these kinds, so our own table of their fields stands in."""
    known = next((full for full in schemas if full.endswith(f".v1.{name}")), None)
    if known is None:
        type_, properties = schema().types[name], {}
        for field in type_.fields:
            inner = type_.field(field).type.removeprefix("[]")
            nested = inner in schema().types
            properties[field] = {"allOf": [{"$ref": _add_custom(inner, schemas)}]} if nested else {}
        schemas[known := f"custom.v1.{name}"] = {"properties": properties}
    return known


def undeclared(schemas):
    """Walk the schema beside the model's structs. Return each `Type.field` that these drop."""
    dropped, seen = set(), set()

    def visit(full_name, structs):
        if (key := (full_name, *(struct.cls for struct in structs))) in seen:
            return
        seen.add(key)
        # An excerpt has the shape of the struct that holds it.
        structs = [*structs, *_inner(structs, "excerpt")]
        names = {"kind"} if structs[0].tag else set()
        names |= {field.encode_name for struct in structs for field in struct.fields}
        for name, prop in schemas[full_name].get("properties", {}).items():
            if name not in names:
                dropped.add(f"{full_name.rpartition('.')[2]}.{name}")
            reference = prop.get("items", prop).get("allOf", [{}])[0].get("$ref")
            if reference and (inner := _inner(structs, name)):
                visit(reference.rpartition("/")[2], inner)

    for kind, cls in KINDS.items():
        ending = f".{cls.served_at.rpartition('/')[2]}.{kind}"
        visit(next(name for name in schemas if name.endswith(ending)), [inspect.type_info(cls)])
    return dropped


def _inner(structs, name):
    """Return the structs that a field of this name holds."""
    found = []
    for info in (f.type for struct in structs for f in struct.fields if f.encode_name == name):
        info = getattr(info, "types", [info])[0]
        info = getattr(info, "item_type", info)
        if isinstance(info, inspect.StructType):
            found.append(info)
    return found


def test_the_table_has_exactly_the_fields_that_the_model_does_not_declare(schemas):
    assert undeclared(schemas) == TABLE.keys()


def test_a_field_that_a_later_release_adds_does_not_slip_through(schemas):
    later = copy.deepcopy(schemas)
    later["io.k8s.api.core.v1.Toleration"]["properties"]["until"] = {"type": "string"}
    assert undeclared(later) - TABLE.keys() == {"Toleration.until"}


def test_no_field_is_in_two_rows():
    assert len(ROWS) == len(TABLE)
