"""Walks the API's schema beside the model's structs, to tell which fields are modelled."""

from msgspec import inspect

from twin.model.snapshot import KINDS


def classify(schemas):
    """Return the fields that the model declares, and those that it drops, as `Type.field`.

    A type that is used in several places can have a field in both.
    """
    declared, dropped, seen = set(), set(), set()

    def visit(full_name, structs):
        if (key := (full_name, *(struct.cls for struct in structs))) in seen:
            return
        seen.add(key)
        # An excerpt has the shape of the struct that holds it.
        structs = [*structs, *_inner(structs, "excerpt")]
        names = {"kind"} if structs[0].tag else set()
        names |= {field.encode_name for struct in structs for field in struct.fields}
        for name, prop in schemas[full_name].get("properties", {}).items():
            (declared if name in names else dropped).add(f"{full_name.rpartition('.')[2]}.{name}")
            reference = prop.get("items", prop).get("allOf", [{}])[0].get("$ref")
            if reference and (inner := _inner(structs, name)):
                visit(reference.rpartition("/")[2], inner)

    for kind, cls in KINDS.items():
        ending = f".{cls.served_at.rpartition('/')[2]}.{kind}"
        visit(next(name for name in schemas if name.endswith(ending)), [inspect.type_info(cls)])
    return declared, dropped


def _inner(structs, name):
    """Return the structs that a field of this name holds."""
    found = []
    for info in (f.type for struct in structs for f in struct.fields if f.encode_name == name):
        info = getattr(info, "types", [info])[0]
        info = getattr(info, "item_type", info)
        if isinstance(info, inspect.StructType):
            found.append(info)
    return found
