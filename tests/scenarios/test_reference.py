"""The schemas and the manual say what the parser does."""

import re

import pytest
from jsonschema import Draft202012Validator
from msgspec.structs import asdict

from tests.paths import TESTS
from twin.engine.config import Settings
from twin.scenarios.documents import load_documents
from twin.scenarios.loading import LIBRARY, library_names
from twin.scenarios.schema import profile_schema, scenario_schema
from twin.scenarios.settings import format_settings

PAGES = "".join(
    (TESTS.parent / "docs" / f"{name}.md").read_text()
    for name in ("scenarios", "profiles", "catalog")
)


@pytest.fixture(scope="module")
def validator():
    Draft202012Validator.check_schema(profile_schema())
    Draft202012Validator.check_schema(scenario_schema())
    return Draft202012Validator(scenario_schema())


def test_the_schema_accepts_the_scenarios_that_load(validator):
    recorded = TESTS.glob("recordings/disruptions/*/scenario.yaml")
    for path in [TESTS / "scenarios" / "everything.yaml", *LIBRARY.glob("*.yaml"), *recorded]:
        validator.validate(*load_documents(path.read_bytes(), path.name))


@pytest.mark.parametrize(
    "step",
    [
        {"drian": {"node": "a"}},
        {"drain": {"timout": 5}},
        {"at": 5},
        {"cordon": {"node": "a"}, "drain": {"node": "a"}},
        {"failNode": {"node": "a", "mode": "crush"}},
    ],
)
def test_the_schema_flags_a_wrong_step(validator, step):
    assert not validator.is_valid({"steps": [step]})


def test_the_manual_names_every_field_and_library_scenario():
    schema = scenario_schema()
    sections = [schema, *schema["$defs"].values()]
    names = {name for section in sections for name in section["properties"]}
    assert {*names, *library_names()} - set(re.findall(r"`(?:\w+\.)?([\w-]+)", PAGES)) == set()


def test_the_manual_has_every_settings_default():
    for name, default in format_settings(asdict(Settings())).items():
        assert f"| `{name}` | `{str(default).lower()}` |" in PAGES
