"""Admission policies, Pod Security and missing classes, from a dump to a verdict."""

import base64

import pytest

from tests.command_line import VERDICTS
from tests.files import files_with, listing, write
from tests.twin import builders as b
from tests.twin.addons.pools import node_pool
from tests.twin.apiserver.policies import API, policy, rule, with_params
from twin.apiserver.admission.expressions import fields_read
from twin.drivers.cli.main import main

PASSWORD = "correct-horse-battery"
ENCODED = base64.b64encode(PASSWORD.encode()).decode()
NO_DEBUG = "object.spec.containers.all(c, c.?env.orValue([]).all(e, e.name != 'DEBUG'))"
TAGGED = "object.spec.containers.all(c, !c.image.endsWith(':bad'))"
OPAQUE = "object.spec.containers.all(c, url(c.image).getHost() != '')"
DEBUG = {"env": [{"name": "DEBUG", "value": PASSWORD}]}
RESTART = {"rolloutRestart": {"workload": "deploy/web"}}
CORDON = {"cordon": {"node": "a1"}}


def dumped(objects, seconds=60):
    """As a dump has them. By default they are newer than the pods."""
    stamp = {"uid": "u", "creationTimestamp": b.at(seconds)}
    return [each | {"metadata": each["metadata"] | stamp} for each in objects]


def web(sidecar=None, labels=None, **spec):
    deployment = b.stored(b.deployment("web", 1, **spec))
    template = deployment["spec"]["template"] | {"metadata": {"labels": b.TIMED_LABELS}}
    own = deployment["spec"] | {"template": template, "selector": {"matchLabels": b.TIMED_LABELS}}
    replica_set = b.item("apps/v1", "ReplicaSet", "web-5d", spec=own)
    replica_set = b.owned(replica_set, "apps/v1", "Deployment", "web")
    pod = b.timed_pod("x", "a1", **spec)
    if sidecar:
        pod["spec"]["containers"].append(sidecar)
    namespace = b.item("v1", "Namespace", "default", {"labels": labels or {}})
    return [*b.TWO_NODES, b.stored(namespace), deployment, b.stored(replica_set), pod]


def config_map(name, **data):
    return b.item("v1", "ConfigMap", name, data=data)


@pytest.fixture
def verdict(tmp_path, monkeypatch, capsys):
    """Run from a dump. The run folder must hide the password, and give the same verdict."""

    def run(objects, *steps, change=(), files=None):
        documents = {"dump.json": objects, "change.json": change, **(files or {})}
        for name, items in documents.items():
            write(tmp_path / name, listing(*items))
        write(tmp_path / "s.json", {"steps": steps or [b.DRAIN_A1]})
        monkeypatch.chdir(tmp_path)
        flags = ["--seed", "1", "--assume-none", "pdb"]
        given = ["s.json", "--snapshot", "dump.json", *(["-f", "change.json"] if change else [])]
        code = main(["run", *given, *flags, "--out", "run"])
        captured = capsys.readouterr()
        run.output = captured.out + captured.err
        assert code in VERDICTS, run.output
        for secret in (PASSWORD, ENCODED):
            assert files_with(tmp_path / "run", secret) == []
        run.summary = (tmp_path / "run/run.json").read_text()
        monkeypatch.chdir(tmp_path / "run/inputs")
        again = ["scenario.yaml", "--snapshot", "snapshot.json.gz"]
        again += ["-f", "changes.yaml"] if change else []
        assert main(["run", *again, *flags, "--out", str(tmp_path / "again")]) == code
        return VERDICTS[code]

    return run


NOT_OURS = [{"name": "others", "expression": "!request.userInfo.username.contains('replicaset')"}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "FAIL"),
        ({"binding": {"validationActions": ["Warn", "Audit"]}}, "PASS"),
        ({"match": {"excludeResourceRules": [rule()]}}, "PASS"),
        ({"match": {"objectSelector": {"matchLabels": {"app": "other"}}}}, "PASS"),
        (
            {"binding": {"matchResources": {"namespaceSelector": {"matchLabels": {"a": "b"}}}}},
            "PASS",
        ),
        ({"matchConditions": NOT_OURS}, "PASS"),
    ],
)
def test_later_policy_on_a_dropped_field_refuses_what_it_matches(verdict, options, expected):
    later = dumped(policy("no-debug", NO_DEBUG, **options))
    assert verdict([*web(container=DEBUG), *later]) == expected
    assert ("no-debug" in verdict.output) == (expected == "FAIL")


def test_policy_sees_the_sidecar_that_a_sibling_was_given(verdict):
    sidecar = {"name": "proxy", "image": "proxy:1", **DEBUG}
    assert verdict([*web(sidecar), *dumped(policy("no-debug", NO_DEBUG))]) == "FAIL"


@pytest.mark.parametrize(("priority", "expected"), [(0, "PASS"), (1, "FAIL")])
def test_policy_sees_the_priority_that_admission_gives(verdict, priority, expected):
    later = dumped(policy("p", f"object.spec.priority == {priority}"))
    assert verdict([*web(), *later], CORDON, change=[b.deployment("new")]) == expected


def test_operators_pod_is_held_to_a_policy():
    pod = b.found_pod("db-0", "a1", ("db.example.com/v1", "Database", "db"), container=DEBUG)
    cluster = [*b.TWO_NODES, pod, *dumped(policy("p", NO_DEBUG))]
    story = b.play(cluster, {"steps": [b.DRAIN_A1]}, profile="owners: {Database: StatefulSet}")
    assert "ValidatingAdmissionPolicy 'p'" in story.rows("createRefused")[0].detail


@pytest.mark.parametrize(("failure", "expected"), [("Fail", "FAIL"), ("Ignore", "PASS")])
def test_error_in_an_expression_follows_the_failure_policy(verdict, failure, expected):
    broken = policy("p", "object.metadata.labels.team != ''", failurePolicy=failure)
    assert verdict([*web(), *dumped(broken)]) == expected


def test_what_cannot_be_evaluated_is_a_doubt_unless_a_pod_has_passed_it(verdict):
    assert verdict([*web(), *dumped(policy("opaque", OPAQUE))]) == "UNKNOWN"
    assert "--probe-admission" in verdict.summary
    assert verdict([*web(), *dumped(policy("opaque", OPAQUE), 0)]) == "PASS"
    assert "refuse nothing: opaque" in verdict.summary
    assert verdict([*web(), *dumped(policy("opaque", OPAQUE))], CORDON) == "PASS"


def test_providers_policy_is_an_assumption(verdict):
    provided = dumped(policy("theirs", "authorizer.group('').check('x').allowed()"))
    provided[0]["metadata"]["labels"] = {"addonmanager.kubernetes.io/mode": "Reconcile"}
    assert verdict([*web(), *provided]) == "PASS"


def test_policy_whose_bindings_were_not_dumped_is_a_doubt(verdict):
    assert verdict([*web(container=DEBUG), dumped(policy("p", NO_DEBUG))[0]]) == "UNKNOWN"


@pytest.mark.parametrize(
    ("maps", "missing", "expected"),
    [
        ([config_map("rules", prefix="app", password=PASSWORD)], "Deny", "PASS"),
        ([config_map("rules", prefix=PASSWORD)], "Deny", "FAIL"),
        ([config_map("kube-root-ca.crt")], "Deny", "FAIL"),
        ([config_map("kube-root-ca.crt")], "Allow", "PASS"),
        ([], "Deny", "UNKNOWN"),
    ],
)
def test_params(verdict, maps, missing, expected):
    expression = "object.spec.containers.all(c, c.image.startsWith(params.data.prefix))"
    bound = policy("p", expression, **with_params("rules", missing))
    assert verdict([*web(), *dumped([*bound, *maps])]) == expected


def test_answer_lapses_when_its_params_change(verdict):
    bound = policy("p", "params.data.open == 'yes'", **with_params("rules"))
    cluster = [*web(), *dumped([*bound, config_map("rules", open="yes")], 0)]
    assert verdict(cluster, change=[config_map("rules", open="no")]) == "UNKNOWN"


def test_changed_template_is_judged_anew(verdict):
    rules = dumped(policy("no-debug", NO_DEBUG) + policy("tagged", TAGGED), 0)

    def patch(**container):
        return b.patch_web(template={"spec": {"containers": [{"name": "main", **container}]}})

    assert verdict([*web(), *rules], patch(image="app:2")) == "PASS"
    assert verdict([*web(), *rules], patch(image="app:bad")) == "FAIL"
    assert verdict([*web(), *rules], patch(**DEBUG)) == "UNKNOWN"
    debugging = b.deployment("web", 1, container=DEBUG)
    assert verdict([*web(), *rules], change=[debugging]) == "FAIL"
    step = {"apply": {"file": "new.json"}}
    assert verdict([*web(), *rules], step, files={"new.json": [debugging]}) == "FAIL"
    mended = b.deployment("web", 1, container={"env": [{"name": "A", "value": PASSWORD}]})
    assert verdict([*web(container=DEBUG), *rules], change=[mended]) == "PASS"


def test_policy_that_a_change_adds_or_a_step_deletes(verdict):
    rootless = "object.spec.?securityContext.?runAsNonRoot.orValue(false)"
    assert verdict(web(), change=policy("p", rootless)) == "FAIL"
    confined = web(securityContext={"runAsNonRoot": True})
    assert verdict(confined, change=policy("p", rootless)) == "PASS"
    assert verdict(web(), change=policy("p", NO_DEBUG)) == "UNKNOWN"
    delete = {"delete": {"object": "ValidatingAdmissionPolicyBinding/p"}}
    assert verdict([*web(), *dumped(policy("p", rootless))], delete, b.DRAIN_A1) == "PASS"


def test_policy_on_a_controller_refuses_a_restart_but_only_its_subresource_a_scale(verdict):
    on_template = NO_DEBUG.replace("object.spec", "object.spec.template.spec")
    cluster = [*web(container=DEBUG), *dumped(policy("p", on_template, "deployments"))]
    assert verdict(cluster, RESTART) == "FAIL"
    assert verdict(cluster, b.scale_web(3)) == "PASS"
    cluster = [*web(), *dumped(policy("p", "object.spec.replicas <= 3", "deployments/scale"))]
    assert verdict(cluster, b.scale_web(3)) == "PASS"
    assert verdict(cluster, b.scale_web(4)) == "FAIL"


@pytest.mark.parametrize(("name", "expected"), [("general", "PASS"), ("other", "FAIL")])
def test_policy_on_a_node_pool_whose_template_is_not_a_pods(verdict, name, expected):
    named = policy("p", f"object.metadata.name == '{name}'", "nodepools")
    patch = {"patch": {"object": "NodePool/general", "patch": {"spec": {"weight": 5}}}}
    assert verdict([*web(), *dumped([node_pool(), *named])], patch) == expected


def test_patch_of_a_controllers_private_field_is_not_covered_by_the_kept_answer(verdict):
    unfrozen = "!object.metadata.?annotations.?frozen.hasValue()"
    cluster = [*web(), *dumped(policy("p", unfrozen, "deployments"), 0)]
    patch = {"metadata": {"annotations": {"frozen": "yes"}}}
    assert verdict(cluster, {"patch": {"object": "deploy/web", "patch": patch}}) == "UNKNOWN"


@pytest.mark.parametrize(
    ("resource", "expression", "expected"),
    [
        ("pods/eviction", "object.metadata.namespace != 'default'", "UNKNOWN"),
        ("pods/eviction", "object.metadata.namespace != 'other'", "PASS"),
        ("pods/binding", "object.target.name != 'b1'", "UNKNOWN"),
        ("nodes", "!has(object.spec.unschedulable)", "UNKNOWN"),
        ("nodes", "!request.userInfo.username.startsWith('system:node:')", "PASS"),
    ],
)
def test_policy_on_a_write_that_the_twin_lets_through(verdict, resource, expression, expected):
    assert verdict([*web(), *dumped(policy("p", expression, resource))]) == expected


def test_new_replica_set_is_judged_as_its_deployment(verdict):
    on_template = NO_DEBUG.replace("object.spec", "object.spec.template.spec")
    assert verdict([*web(), *dumped(policy("p", on_template, "replicasets"))], RESTART) == "UNKNOWN"
    both = {"resourceRules": [rule("deployments"), rule("replicasets")]}
    assert verdict([*web(), *dumped(policy("p", on_template, match=both))], RESTART) == "PASS"
    opaque = OPAQUE.replace("object.spec", "object.spec.template.spec")
    assert verdict([*web(), *dumped(policy("p", opaque, match=both), 0)], RESTART) == "PASS"


def test_values_of_config_maps_and_secrets_reach_no_file(verdict):
    applied = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": ENCODED}}
    private = [
        b.item("v1", "ConfigMap", "c", applied, data={"a": PASSWORD}, binaryData={"b": ENCODED}),
        b.item("v1", "Secret", "s", applied, data={"a": ENCODED}, stringData={"b": PASSWORD}),
    ]
    steps = [
        {"apply": {"file": "new.json"}},
        {"patch": {"object": "cm/c", "patch": {"data": {"c": PASSWORD}, "metadata": applied}}},
        {"patch": {"object": "secret/s", "patch": {"stringData": {"name": PASSWORD}}}},
        {"patch": {"object": "secret/s", "patch": {"data": {"c": ENCODED}}}},
    ]
    cluster = [*web(), *dumped(private)]
    assert verdict(cluster, *steps, change=private, files={"new.json": private}) == "PASS"


def test_new_workload_that_a_webhook_may_confine_is_a_doubt(verdict):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    hook = {"name": "mutate.example.com", "clientConfig": {"url": "https://x"}, "rules": [rule()]}
    mutating = dumped([b.item(API, "MutatingWebhookConfiguration", "m", webhooks=[hook])])
    new = [b.deployment("new", 1)]
    assert verdict(web(labels=restricted), CORDON, change=new) == "FAIL"
    assert verdict([*web(labels=restricted), *mutating], CORDON, change=new) == "UNKNOWN"
    assert verdict([*web(labels=restricted), *mutating]) == "FAIL"


ACCOUNT = b.item("v1", "ServiceAccount", "default")
PRIORITY = b.item("scheduling.k8s.io/v1", "PriorityClass", "other", value=1)
RUNTIME = b.item("node.k8s.io/v1", "RuntimeClass", "other", handler="runc")


@pytest.mark.parametrize(
    ("field", "other"),
    [
        ("serviceAccountName", ACCOUNT),
        ("priorityClassName", PRIORITY),
        ("runtimeClassName", RUNTIME),
    ],
)
def test_missing_object_refuses_only_if_its_kind_was_dumped(field, other):
    def play(*more):
        return b.play([*web(**{field: "wanted"}), *more], {"steps": [b.DRAIN_A1]})

    gone = play(*dumped([other]))
    assert (gone.verdict, "wanted" in gone.rows("createRefused")[0].detail) == ("FAIL", True)
    assert play(*dumped([other, other | {"metadata": {"name": "wanted"}}])).verdict == "PASS"
    # A manifest beside the dump says nothing of what else the cluster has.
    for unseen in (play(), play(other)):
        assert (unseen.verdict, "wanted" in unseen.assumptions) == ("PASS", True)


def test_replica_that_is_denied_is_an_error_though_others_serve():
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    namespace = b.stored(b.item("v1", "Namespace", "default", {"labels": labels}))
    pods = [b.web_pod(0, "a1"), b.web_pod(1, "b1")]
    story = b.play([*b.TWO_NODES, namespace, *pods], {"steps": [b.DRAIN_A1]})
    assert (story.verdict, story.judgement.findings[0].code) == ("FAIL", "short")


def test_accounts_of_another_namespace_say_nothing_of_this_one():
    elsewhere = ACCOUNT | {"metadata": {"name": "default", "namespace": "other"}}
    story = b.play([*web(serviceAccountName="x"), *dumped([elsewhere])], {"steps": [b.DRAIN_A1]})
    assert story.verdict == "PASS"


@pytest.mark.parametrize(
    ("expression", "fields"),
    [
        ("object.metadata.labels.team == 'a.b'", {"metadata", "labels"}),
        ("'team' in object.metadata.labels", {"metadata", "labels"}),
        ("c.?env.size() > 0 || 'args' in c || c['tty']", {"env", "args", "tty"}),
        ("c.image.startsWith('x') && oldObject == null", {"image", "oldObject"}),
    ],
)
def test_fields_that_an_expression_reads(expression, fields):
    assert fields_read(expression) == fields
