"""All that most tests need, under one name: `from tests.twin import builders as b`."""

# ruff: noqa: F403
from tests.twin.builders.dumps import *
from tests.twin.builders.manifests import *
from tests.twin.builders.runs import *
from tests.twin.builders.steps import *
