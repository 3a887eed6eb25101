"""A scenario that names a node, pod, workload or Service that does not exist."""

import pytest

from tests.twin import builders as b
from twin.errors import InputError


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("steps: [drain: {node: a2}]", r'steps\[0\].drain.node: no node "a2"; use "a1"'),
        ("steps: [failNode: {selector: pool=x}]", 'no node matches "pool=x"'),
        ("steps: [deletePod: {selector: app=wbe}]", 'nearest label is "app=web"'),
        ("steps: [scale: {workload: deploy/wbe, replicas: 1}]", 'use "default/Deployment/web"'),
        (
            "steps: [addNode: {like: a1}, cordon: {node: zz}]",
            r'steps\[1\].cordon.node: no node "zz"',
        ),
        ("steps: [cordon: {selector: kubernetes.io/hostname, count: 3}]", "only 2 match"),
        ("steps: [killContainer: {selector: app=web, container: mian}]", 'use "main"'),
        ("steps: [apply: {file: missing.yaml}]", "no file"),
        ("behaviors: [{selector: app=wbe, exitAfter: 1s}]", r"behaviors\[0\].selector: no pod"),
        ("behaviors: [{selector: app=web, container: x, exitAfter: 1s}]", 'no container "x"'),
        ("behaviors: [{selector: app=web, needs: [db]}]", 'no Service "default/db"'),
        ("traffic: [{service: wbe, rate: 1}]", 'no Service "default/wbe"; use "default/web"'),
        ("expect: [{workload: deploy/wbe, minReady: 1}]", "web"),
        ("expect: [{selector: app=wbe, minReady: 1}]", "app=wbe"),
    ],
)
def test_naming_what_does_not_exist_is_bad_input(scenario, message):
    with pytest.raises(InputError, match=message):
        b.play([*b.TWO_NODES, b.deployment("web", 2), b.service("web")], scenario)


def test_target_that_has_gone_since_time_zero_only_fails_its_step():
    story = b.play(
        b.TWO_NODES, "steps: [deleteNode: {node: a1}, cordon: {node: a1}, cordon: {node: b1}]"
    )
    assert [row.name for row in story.rows("failed")] == ["2"]
    assert story.rows("cordoned", "b1")
