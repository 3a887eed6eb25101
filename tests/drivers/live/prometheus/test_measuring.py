"""`twin calibrate --prometheus` must find the calls and times that a real Prometheus scraped."""

import json
from pathlib import Path

import pytest

from tests.drivers.studies.clusters import item, nodes, workload
from tests.paths import DISRUPTIONS
from twin.scenarios.loading import load_profile


@pytest.fixture
def calibrate(twin, prometheus):
    """Returns the JSON, the profile's behaviors by workload, and standard error."""

    def call(*flags):
        url = f"http://{prometheus}"
        code, out, err = twin(
            "calibrate", "--prometheus", url, "--out", "p.yaml", "-o", "json", *flags
        )
        assert code == 0, err
        entries = load_profile(Path("p.yaml")).behaviors
        return json.loads(out), {entry.workload: entry for entry in entries}, err

    return call


def calls(behaviors):
    return {
        (ref, call.service): (call.rate_per_second or 0, call.share)
        for ref, entry in behaviors.items()
        for call in entry.calls or ()
        if call.basis == "measured"
    }


def about(expected):
    return {edge: pytest.approx(figures, rel=0.03) for edge, figures in expected.items()}


@pytest.mark.parametrize("window", ["1h", "2m"], ids=["longer than the history", "shorter"])
def test_each_producers_calls_are_counted_once(calibrate, window):
    document, behaviors, _ = calibrate("--window", window)
    assert calls(behaviors) == about(
        {
            ("shop/Deployment/frontend", "shop/cart"): (20, 0.4),
            ("shop/Deployment/frontend", "shop/catalog"): (150, 1),
            ("shop/Deployment/frontend", "shop/ads"): (0.5, 0.1),
            ("shop/Rollout/admin", "shop/catalog"): (1, 0.25),
            ("shop/StatefulSet/cart", "shop/redis"): (0.02, 1),
            ("shop/Deployment/catalog-v1", "shop/redis"): (0, 1),
            ("vote/StatefulSet/web", "vote/emoji-svc"): (2, 0.2),
            ("bank/Deployment/api", "bank/ledger"): (6, 0.75),
            ("default/Deployment/lonely", "shop/cart"): (7, 1),
        }
    )
    shown = {(c["from"], c["to"]): (c.get("rate", 0), c["share"]) for c in document["calls"]}
    assert shown == calls(behaviors)
    assert len(document["producers"]) == 7


def test_guesses_and_invalid_names_are_noted(calibrate):
    document, _, err = calibrate("-n", "mine")
    notes = dict(text.split(": ", 1) for text in document["notes"])
    assert {text.partition(";")[0]: names for text, names in notes.items()} == {
        "Skipped, since no workload or Service can have such a name": (
            r"CheckoutService, shop/PassthroughCluster, shop/a, b\n\x9b: ["
        ),
        "Taken to be Deployments": "bank/api, lonely, shop/catalog-v1",
        "Taken to be in the namespace mine": "lonely",
        "Taken to be in the namespace shop": "ads",
        "Taken to have a Service of the same name": "ads, bank/ledger",
    }
    assert "PassthroughCluster" in err
    assert "\x9b" not in err


def test_start_up_counts_from_the_last_container_and_needs_a_sign_of_a_probe(calibrate):
    _, behaviors, _ = calibrate()
    timed = {ref: entry.ready_after for ref, entry in behaviors.items() if entry.ready_after}
    assert timed == {"shop/Deployment/frontend": (8000, 14_000)}


def test_names_are_matched_against_the_snapshot(calibrate):
    def service(name, app, namespace="shop"):
        spec = {"selector": {"app": app}, "ports": [{"port": 80}]}
        return item("v1", "Service", name, namespace, spec=spec)

    items = [
        *nodes(1),
        workload("frontend", 1, namespace="shop"),
        *(workload(name, 1, namespace="shop") for name in ("cart", "checkout-service", "ads")),
        *(workload(name, 1, namespace="bank", kind="StatefulSet") for name in ("api", "ledger")),
        *(workload("lonely", 1, namespace=namespace) for namespace in ("a", "b")),
        service("cart", "cart"),
        service("adverts", "ads"),
        service("books", "ledger", "bank"),
    ]
    Path("cluster.json").write_text(json.dumps({"kind": "List", "items": items}))

    document, behaviors, _ = calibrate("--snapshot", "cluster.json")

    assert calls(behaviors) == about(
        {
            ("shop/Deployment/frontend", "shop/cart"): (20, 0.4),
            ("shop/Deployment/frontend", "shop/adverts"): (0.5, 0.1),
            ("shop/Deployment/checkout-service", "shop/cart"): (3, 1),
            ("bank/StatefulSet/api", "bank/books"): (6, 0.75),
        }
    )
    # Half a probe period is taken off.
    assert behaviors["shop/Deployment/frontend"].ready_after == (7500, 13_500)
    ambiguous, unmatched = sorted(document["notes"], reverse=True)
    assert ambiguous.endswith(": lonely")
    assert all(name in unmatched for name in ("vote/web", "shop/redis", "shop/admin"))
    _, behaviors, _ = calibrate("--snapshot", "cluster.json", "-n", "b")
    assert ("b/Deployment/lonely", "shop/cart") in calls(behaviors)


def test_calibrating_again_replaces_only_what_was_measured(calibrate):
    Path("p.yaml").write_text(
        "behaviors:\n"
        "- {workload: shop/Deployment/gone, calls: [{service: cart, basis: measured}]}\n"
        "- workload: shop/Deployment/frontend\n"
        "  optional: [shop/ads]\n"
        "  calls:\n"
        "  - {service: cart, share: 90%}\n"
        "  - {service: shop/old, basis: measured}\n"
        "  - {service: shop/catalog, basis: measured, rate: 1, optional: true}\n"
        "- {workload: bank/Deployment/api, stopAfter: 1s}\n"
        "- {selector: app=api, stopAfter: 2s}\n"
    )
    for _ in range(2):
        _, behaviors, _ = calibrate("--profile", "p.yaml")
        frontend = behaviors["shop/Deployment/frontend"]
        assert [(c.service, c.basis, c.share) for c in frontend.calls] == [
            ("cart", "declared", 0.9),
            ("shop/ads", "measured", 0.1),
            ("shop/catalog", "measured", 1),
        ]
        assert frontend.optional == ("shop/ads", "shop/catalog")
        assert "shop/Deployment/gone" not in behaviors
        # The selector's entry still comes later, and so still wins.
        assert list(behaviors)[:2] == ["bank/Deployment/api", None]


def test_runs_and_prometheus_combine_and_a_run_alone_keeps_measured_calls(calibrate, twin):
    run = DISRUPTIONS / "game-day" / "real-1"
    _, behaviors, _ = calibrate(run)
    assert behaviors["default/StatefulSet/db"].stop_after
    assert ("shop/Deployment/frontend", "shop/cart") in calls(behaviors)

    assert twin("calibrate", run, "--profile", "p.yaml", "--out", "p.yaml")[0] == 0
    again = {entry.workload: entry for entry in load_profile(Path("p.yaml")).behaviors}
    assert calls(again) == calls(behaviors)
