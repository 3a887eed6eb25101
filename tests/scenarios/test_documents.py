"""YAML and JSON are read as kubectl reads them."""

import codecs
import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from twin.errors import InputError
from twin.scenarios.documents import MAX_DEPTH, dump_documents, load_documents, load_located
from twin.scenarios.places import locate


def load(text):
    return load_documents(text.encode(), "in.yaml")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("y", True),
        ("n", False),
        ("Off", False),
        ("'n'", "n"),
        ("0o644", 420),
        ("0644", 420),
        ("0x1F", 31),
        ("08", 8),
        ("1_000", 1000),
        ("1e3", 1000),
        ("1.0", 1),
        ("0.5", 0.5),
        ("-.5", -0.5),
        ("500m", "500m"),
        ("1.2.3", "1.2.3"),
        ("=", "="),
        ("1:30", "1:30"),
        ("2024-01-02T03:04:05Z", "2024-01-02T03:04:05Z"),
        ("2024-01-02", "2024-01-02"),
        ("~", None),
        ("", None),
        ("!!str 12", "12"),
        ("!!int '12'", 12),
        ("|\n  12\n", "12\n"),
    ],
)
def test_scalars_get_the_types_that_kubectl_gives(written, read):
    (document,) = load(f"value: {written}")
    assert (document["value"], type(document["value"])) == (read, type(read))


def test_keys_become_text_as_in_json():
    assert load("80: a\non: b\n1.5: c") == [{"80": "a", "true": "b", "1.5": "c"}]


@pytest.mark.parametrize("text", ["a: é\nb: [1]\n", '{"a": "é",\n"b": [1]}\n'])
@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: codecs.BOM_UTF8 + text.encode(), id="BOM"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(lambda text: text.encode("utf-16"), id="PowerShell"),
        pytest.param(lambda text: text.encode("utf-16-le"), id="UTF-16 LE without a mark"),
        pytest.param(lambda text: text.encode("utf-16-be"), id="UTF-16 BE without a mark"),
        pytest.param(lambda text: text.encode("utf-32"), id="UTF-32"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text, save):
    assert load_documents(save(text), "in") == [{"a": "é", "b": [1]}]


def test_empty_documents_are_skipped():
    assert load("---\n# nothing\n---\na: 1\n---\n---\n{b: 2}\n...\n") == [{"a": 1}, {"b": 2}]


def test_json_values_may_follow_one_another():
    assert load('{"a": 1}\n{"b": "y"}[]\n') == [{"a": 1}, {"b": "y"}, []]


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    (document,) = load("a: &a {x: 1, k: a}\nb: &b {z: 2, k: b}\nc: {x: 9, <<: [*a, *b]}")
    assert document["c"] == {"x": 9, "z": 2, "k": "a"}


def test_an_alias_is_a_copy():
    (document,) = load("a: &a {list: [1]}\nb: *a")
    document["a"]["list"].append(2)
    assert document["b"] == {"list": [1]}


def test_of_two_equal_keys_the_last_wins_unless_lines_are_wanted():
    assert load("a: 1\na: 2") == [{"a": 2}]
    with pytest.raises(InputError, match=r"in:3: top\.a: also set on line 2"):
        load_located(b"top:\n  a: 1\n  a: 2", "in")


def test_a_place_is_found_by_its_line_or_its_nearest_parents():
    ((_, lines),) = load_located(b"# note\nsteps:\n- a: 1\n- drain:\n    node: x\n", "in")
    assert locate("in", lines, ("steps", 1, "drain", "node")) == "in:5: step 2: drain.node"
    assert locate("in", lines, ("steps", 1, "drain", "force")) == "in:4: step 2: drain.force"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a:\n\tb: 1", "in:2: .*spaces, not tabs"),
        (b"a: {node: ${node}}", r"in:1: .*put quotes around"),
        (b"a: [1,\nb: 2\n", "in:3: .*from line 1 on"),
        (b"a: 1\nb: caf\xe9\n", "in:2: not text.*UTF-8"),
        (b"a: {{ .Values.name }}", "in:1: .*render templates first"),
        (b"a: &a [*a]", r"in:1: \*a has no finished &a"),
        (b"```yaml\na: 1\n```", "in:1: .*remove the Markdown fences"),
        (b"a:\xc2\xa01\nb: 2", "in:2: .*no-break spaces"),
        (b"a: {<<: 1}", "in:1: << takes mappings"),
        (b'{"a": [1, 2', "in:2: not valid YAML or JSON"),
        (codecs.BOM_UTF16_LE + b"a", "in: broken UTF-16"),
    ],
)
def test_a_broken_file_is_refused_with_the_line_and_the_fix(data, message):
    with pytest.raises(InputError, match=message):
        load_documents(data, "in")


@pytest.mark.parametrize("core", ['"json"', "yaml"])
def test_nesting_is_read_up_to_the_limit(core):
    assert load("[" * MAX_DEPTH + core + "]" * MAX_DEPTH)
    with pytest.raises(InputError, match="nested deeper"):
        load("[" * (MAX_DEPTH + 1) + core + "]" * (MAX_DEPTH + 1))


TEXTS = st.text(max_size=8) | st.sampled_from(["y", "1e3", "0o7", "1_0", "=", "<<", "", "~", "08"])
VALUES = st.recursive(
    TEXTS | st.integers(-(2**63), 2**63) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@seed(1)
@settings(max_examples=60, deadline=None, database=None)
@given(VALUES)
def test_what_is_written_reads_back(value):
    document = {"value": value}
    assert load(dump_documents([document])) == load(json.dumps(document)) == [document]
