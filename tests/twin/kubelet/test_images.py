"""Image pulls."""

import pytest

from tests.twin import builders as b


def test_image_is_pulled_once_a_node_and_one_at_a_time():
    story = b.play(
        [
            *b.nodes("a1", "b1"),
            b.deployment("web", 2, affinity=b.preferring("a1")),
            b.deployment("api", container={"image": "api:1"}, affinity=b.preferring("a1")),
        ],
        "{behaviors: [{namespace: default, pullTime: 30s}], steps: [drain: {node: a1}]}",
    )
    first, second = story.times("ready", "Deployment/web")
    assert second - first < 2
    assert sorted([first, story.time("ready", "Deployment/api")]) == pytest.approx(
        [31, 61], abs=1.5
    )


def cannot_pull(reason="ImagePullBackOff", **spec):
    waiting = {"state": {"waiting": {"reason": reason}}}
    pending = {"phase": "Pending"}
    return b.found_pod("other", "c1", ready=False, state=waiting, status=pending, **spec)


def listing(name, *images):
    node = b.node(name)
    node["status"]["images"] = [{"names": [image], "sizeBytes": 1000} for image in images]
    return node


def drained(b1, failing, behaviors=(), **spec):
    cluster = [listing("a1", "app:1"), b1, b.node("c1", unschedulable=True), *failing]
    scenario = {"behaviors": list(behaviors), "steps": [b.DRAIN_A1]}
    return b.play([*cluster, b.web_pod(0, "a1", **spec)], scenario)


@pytest.mark.parametrize(
    ("reason", "policy", "cached", "starts"),
    [
        ("ImagePullBackOff", "IfNotPresent", False, False),
        ("ErrImagePull", "IfNotPresent", True, True),
        ("ErrImagePull", "Always", True, False),
        ("InvalidImageName", "IfNotPresent", False, False),
        ("ErrImageNeverPull", "Never", False, False),
        ("ErrImageNeverPull", "Never", True, True),
        ("ErrImageNeverPull", "IfNotPresent", False, True),
    ],
)
def test_image_that_one_pod_cannot_pull_is_not_pulled_elsewhere(reason, policy, cached, starts):
    b1 = listing("b1", "docker.io/library/app:1") if cached else b.node("b1")
    story = drained(b1, [cannot_pull(reason)], container={"imagePullPolicy": policy})
    assert bool(story.rows("pullFailed", "Deployment/web")) is not starts
    assert story.verdict == ("PASS" if starts else "FAIL")


def test_init_container_shows_it_too():
    other = cannot_pull("PodInitializing", initContainers=[{"name": "i", "image": "app:1"}])
    waiting = {"waiting": {"reason": "ErrImagePull"}}
    other["status"]["initContainerStatuses"] = [{"name": "i", "state": waiting}]
    assert drained(b.node("b1"), [other]).verdict == "FAIL"


def test_declared_pull_time_wins():
    behavior = {"selector": "app=web", "pullTime": "5s"}
    assert drained(b.node("b1"), [cannot_pull()], [behavior]).verdict == "PASS"


@pytest.mark.parametrize(("theirs", "verdict"), [("ours", "FAIL"), ("other", "UNKNOWN")])
def test_other_pull_secrets_may_work(theirs, verdict):
    failing = [cannot_pull(imagePullSecrets=[{"name": theirs}])]
    assert drained(b.node("b1"), failing, imagePullSecrets=[{"name": "ours"}]).verdict == verdict


def test_image_that_is_never_pulled_must_be_on_the_node():
    story = drained(listing("b1", "else:1"), [], container={"imagePullPolicy": "Never"})
    assert story.verdict == "FAIL"
    assert "imagePullPolicy is Never" in story.judgement.findings[0].cause


@pytest.mark.parametrize(("policy", "returns"), [("Always", False), ("IfNotPresent", True)])
def test_restart_pulls_again_only_under_always(policy, returns):
    web = b.web_pod(0, "a1", container={"imagePullPolicy": policy})
    story = b.play(
        [*b.nodes("a1", "c1"), cannot_pull(), web], "steps: [killContainer: {selector: app=web}]"
    )
    assert bool(story.rows("restarted")) is returns


@pytest.mark.parametrize(
    ("secret", "cached", "verdict"),
    [("other", "other:1", "UNKNOWN"), ("other", "app:1", "PASS"), ("registry", "other:1", "PASS")],
)
def test_pull_whose_secret_is_gone_is_a_doubt(secret, cached, verdict):
    secrets = [b.stored(b.item("v1", "Secret", secret))]
    story = drained(listing("b1", cached), secrets, imagePullSecrets=[{"name": "registry"}])
    assert story.verdict == verdict


@pytest.mark.parametrize(("scope", "verdict"), [({}, "FAIL"), ({"image": "app:1"}, "PASS")])
def test_a_pull_time_for_everything_does_not_mend_an_image(scope, verdict):
    story = drained(listing("b1", "other:1"), [cannot_pull()], [scope | {"pullTime": "3s"}])
    assert story.verdict == verdict
