"""`twin graph` says what the twin believes, in each format."""

import json
import re
import subprocess
from xml.etree import ElementTree as ET

import pytest

from tests.drivers.studies import clusters as c
from tests.paths import TESTS
from tests.reports.shop import caller, ingress
from tests.skipping import program_on_path
from twin import load_cluster
from twin.ending.assumptions import FORMAT_1
from twin.graph import Call, EntryRoute, Graph
from twin.reports.graph.diagrams import render_dot, render_mermaid

WEB, API = "default/Deployment/web", "default/Deployment/api"
HOSTILE = 'a"] --> b["\\N <b>&amp; #35; `x` |y|\n%% }\\'
HOSTILE_GRAPH = Graph(
    {HOSTILE: EntryRoute({"a/b": 1}, through=(HOSTILE,))},
    (Call("a/Deployment/b", "a/c", "inferred"),),
    {"a/b": ("a/Deployment/b",)},
)


@pytest.fixture
def shop(tmp_path):
    """Manifests with no nodes. No node could take the pods of `api`."""
    items = [
        ingress("shop", "web"),
        caller("web", "api"),
        caller("api", "db", pod={"nodeSelector": {"pool": "none"}}),
        caller("db", kind="StatefulSet"),
        caller("agent", "db", kind="DaemonSet"),
        *map(c.service, ["web", "api", "db"]),
    ]
    return c.write(tmp_path / "shop.json", items)


def document(twin, *flags):
    code, out, err = twin("graph", "-o", "json", *flags)
    assert code == 0, err
    return json.loads(out)


def test_online_boutique_has_the_calls_that_its_variables_name(twin, corpus):
    # The manifest has no Service for shoppingassistantservice, which frontend names too.
    named = {
        "frontend": "productcatalog currency cart recommendation shipping checkout ad",
        "checkoutservice": "productcatalog shipping payment email currency cart",
        "recommendationservice": "productcatalog",
    }
    calls = [(name, f"{each}service") for name, words in named.items() for each in words.split()]
    calls += [("cartservice", "redis-cart"), ("loadgenerator", "frontend")]

    found = document(twin, "--snapshot", corpus / "app-online-boutique")

    assert found["entryPoints"] == ["default/Service/frontend-external"]
    assert [(call["from"], call["to"], call["basis"]) for call in found["calls"]] == [
        (f"default/Deployment/{name}", f"default/{service}", "inferred")
        for name, service in sorted(calls)
    ]


def test_text_leads_with_entry_points_and_its_line_dismisses_a_call(twin, shop, tmp_path):
    _, out, _ = twin("graph", "--snapshot", shop)

    assert out.split("\n\n")[1].split() == [
        *("entry", "default/Ingress/shop", "to:", "default/web"),
        *("reaches:", f"{WEB},", API, "and", "default/StatefulSet/db"),
    ]
    assert "--nodes" not in out
    (line,) = re.findall(r"`(\{.*\})`", out)
    (tmp_path / "profile.yaml").write_text(f"behaviors: [{line}]")
    found = document(twin, "--snapshot", shop, "--profile", "profile.yaml")
    assert [call["from"] for call in found["calls"]] == ["default/DaemonSet/agent", WEB]
    assert found["tiers"]["default/StatefulSet/db"] == "background"


def test_the_api_gives_the_commands_document_with_a_change_too(twin, shop, tmp_path):
    change = c.write(tmp_path / "change.json", [caller("web", "api", "db")])
    cluster = load_cluster(shop, nodes=3)

    found = document(twin, "--snapshot", shop, "--nodes=3", "-f", change)

    assert cluster.graph(changes=change) == found
    added = {"from": WEB, "to": "default/db", "basis": "inferred", "port": 80}
    assert [call for call in found["calls"] if call not in cluster.graph()["calls"]] == [added]


def test_an_old_snapshot_says_why_it_has_no_entry_point(twin):
    snapshot = TESTS / "compatibility/format-1/plan/inputs/snapshot.json.gz"

    _, out, _ = twin("graph", "--snapshot", snapshot)

    assert "There is no entry point" in out
    assert FORMAT_1 in out
    assert FORMAT_1 in twin("graph", "--snapshot", snapshot, "-o", "dot")[2]


def test_mermaid_dashes_inferred_calls(twin, shop):
    _, out, _ = twin("graph", "--snapshot", shop, "-o", "mermaid")

    names = dict(re.findall(r'(n\d+)\(?\["(.*)"', out))
    edges = {(names[a], arrow, names[b]) for a, arrow, b in re.findall(r"(n\d+) (\S+) (n\d+)", out)}
    assert {("default/Ingress/shop", "-->", WEB), (WEB, "-.->", API)} < edges


def test_names_stay_text_in_mermaid():
    lines = render_mermaid(HOSTILE_GRAPH).splitlines()

    label = re.fullmatch(r'  n0\(\["((?:[\w /.,-]|#\d+;)*)"\]\)', lines[1])[1]
    assert re.sub(r"#(\d+);", lambda m: chr(int(m[1])), label) == HOSTILE.replace("\n", "\\n")
    assert lines[4:] == [f'  n0 -->|"{label}"| n1', "  n1 -.-> n2"]


def test_names_stay_text_in_graphviz():
    source = render_dot(HOSTILE_GRAPH).encode()

    svg = subprocess.check_output([program_on_path("dot"), "-Tsvg"], input=source)

    texts = [each.text for each in ET.fromstring(svg).findall(".//{*}text")]
    shown = HOSTILE.replace("\n", "\\n")
    assert sorted(texts) == sorted([shown, shown, "a/Deployment/b", "a/Service/c"])
    assert svg.count(b"stroke-dasharray") == 1
