"""JSON Schemas of scenario and profile files, for editors."""

from typing import Any, Final

from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import core_schema

from twin.scenarios.actions import ACTIONS, NodeAction, Wait
from twin.scenarios.fields import DURATION, written_name
from twin.scenarios.format import Scenario
from twin.scenarios.profile import Facts, Profile
from twin.scenarios.settings import SYNTAXES
from twin.scenarios.steps import SETTLED

_PARAMETER: Final = {"type": "string", "pattern": r"\$\{"}


class _AsWritten(GenerateJsonSchema):
    """Describes the file, not the model: it leaves out None, and defaults in milliseconds."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def literal_schema(self, schema: core_schema.LiteralSchema) -> dict[str, Any]:
        return {"anyOf": [super().literal_schema(schema), _PARAMETER]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def profile_schema() -> dict[str, Any]:
    return _schema(Profile)


def scenario_schema() -> dict[str, Any]:
    schema = _schema(Scenario, *ACTIONS.values())
    definitions = schema["$defs"]
    verbs: dict[str, Any] = {}
    for verb, action in ACTIONS.items():
        verbs[verb] = {"$ref": f"#/$defs/{action.__name__}"}
        if issubclass(action, NodeAction):
            definitions[action.__name__]["properties"]["zone"] = {"type": "string"}
    del definitions[Wait.__name__]
    verbs[Wait.verb] = {**DURATION.json_schema, "examples": ["30s", SETTLED]}
    step = definitions["Step"]
    del step["required"]
    step["properties"] = {"at": DURATION.json_schema, "via": step["properties"]["via"], **verbs}
    step["oneOf"] = [{"required": [verb]} for verb in verbs]
    schema["properties"] |= {
        "presets": {"type": "object", "additionalProperties": {"type": "object"}},
        "oneOf": {"type": "array", "items": {"type": "string"}},
    }
    return schema


def _schema(root: type[Facts], *others: Any) -> dict[str, Any]:
    models: list[Any] = [(model, "validation") for model in (root, *others)]
    definitions = models_json_schema(models, schema_generator=_AsWritten)[1]["$defs"]
    schema = definitions.pop(root.__name__)
    schema["properties"]["settings"] |= {
        "properties": {written_name(name): kind.json_schema for name, kind in SYNTAXES.items()}
    }
    calls = definitions["BehaviorEntry"]["properties"]["calls"]
    calls["items"] = {"anyOf": [{"type": "string"}, calls["items"]]}
    return {"$schema": _AsWritten.schema_dialect, **schema, "$defs": definitions}
