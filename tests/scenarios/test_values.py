"""The single values of a scenario, such as durations, selectors and names."""

from contextlib import suppress

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from twin.engine.spans import NEVER, Span
from twin.errors import InputError
from twin.model.node import Taint
from twin.model.quantity import amount, format_amount, parse_quantity
from twin.scenarios import labels, names, values

seeded = settings(max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize(
    ("parse", "written", "read"),
    [
        (values.parse_duration, "90", 90_000),
        (values.parse_duration, 90, 90_000),
        (values.parse_duration, "1m30s", 90_000),
        (values.parse_duration, "1.5m", 90_000),
        (values.parse_duration, "010", 10_000),
        (values.parse_duration, "0.1", 100),
        (values.parse_duration, "1h1ms", 3_600_001),
        (values.parse_duration, "1us", 1),
        (values.parse_timeout, "0s", None),
        (values.parse_timeout, "never", None),
        (values.parse_span, "10s..30s", Span(10_000, 30_000)),
        (values.parse_span, "10..30s", Span(10_000, 30_000)),
        (values.parse_span, "0.5..1.5", Span(500, 1500)),
        (values.parse_span, "never", NEVER),
        (values.parse_percentage, "0.5%", 0.005),
        (values.parse_percentage, "0", 0),
        (values.parse_integer_or_percent, "25%", "25%"),
        (values.parse_integer_or_percent, "2", 2),
        (values.parse_flag, "False", False),
        (labels.parse_taint, "a.io/b=c:NoExecute", Taint("a.io/b", "NoExecute", "c")),
        (labels.parse_taint, "gpu:NoSchedule", Taint("gpu", "NoSchedule")),
        (labels.parse_taint_removal, "gpu=1:NoSchedule-", ("gpu", "NoSchedule")),
        (labels.parse_taint_removal, "gpu-", ("gpu", None)),
        (labels.parse_label_change, "pool=", ("pool", "")),
        (labels.parse_label_change, "pool-", ("pool", None)),
        (names.parse_node, "node/a1", "a1"),
        (names.parse_object, "shop/deployments.apps/web", "shop/Deployment/web"),
        (names.parse_object, "sts/db", "StatefulSet/db"),
        (names.parse_object, "sts / db", "StatefulSet/db"),
        (names.parse_object, "Rollout/web", "Rollout/web"),
    ],
)
def test_a_value_is_read_as_it_was_meant(parse, written, read):
    assert parse(written) == read


@pytest.mark.parametrize(
    ("parse", "written"),
    [
        *((values.parse_duration, text) for text in ("5 min", "1d", "-5s", "1m30", "1:30", "5M")),
        *((values.parse_duration, text) for text in ("", "s", "1,5s", "٣s", "9999h", True, "nan")),
        *((values.parse_span, text) for text in ("30s..10s", "1..2m", "1...2", "5s..", "5s-9s")),
        *((values.parse_percentage, text) for text in ("1", "0.01", "101%", "-1%", "%", "1,5%")),
        *((values.parse_integer, text) for text in ("1.5", "-1", "1,000", "0x10", "yes", "1e99")),
        *((labels.parse_selector, text) for text in ("", "a=b,", "a: b", "a=b c=d", "a in (b")),
        *((labels.parse_selector, text) for text in ("a=b=c", "a>b", "a=b;c=d", "a=*", {"a": "b"})),
        *((labels.parse_taint, text) for text in ("a=b", "a:noexecute", ":NoExecute", "a=b:c:d")),
        *((names.parse_object, text) for text in ("web", "a/b/c/d", "deploy/", "Shop/deploy/web")),
        (names.parse_node, "a1,a2"),
    ],
)
def test_a_doubtful_value_is_refused_with_a_fix(parse, written):
    with pytest.raises(InputError, match="; "):
        parse(written)


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("app=web", True),
        ("app == web, tier", True),
        ("app=web,app=db", False),
        ("app!=web", False),
        ("other!=web", True),
        ("app in (db, web),!canary", True),
        ("app notin (db,web)", False),
        ("!tier", False),
        ("tier>1,tier<3", True),
        ("app=", False),
    ],
)
def test_a_selector_matches_as_in_kubectl(selector, matches):
    assert labels.parse_selector(selector).matches({"app": "web", "tier": "2"}) is matches


@pytest.mark.parametrize(
    ("written", "read"),
    [("web", "web"), ("svc/web", "web"), ("shop/web", "shop/web"), ("shop/svc/web", "shop/web")],
)
def test_a_name_may_repeat_its_kind(written, read):
    assert names.parse_namespaced(written, "Service") == read


@seed(1)
@seeded
@given(st.integers(0, values.MAX_DURATION_MS), st.integers(0, 2**62), st.integers(0, 100_000))
def test_numbers_read_back_as_they_were_written(duration_ms, quantity, thousandths):
    assert values.parse_duration(values.format_duration(duration_ms)) == duration_ms
    for resource in ("cpu", "memory"):
        assert amount(resource, format_amount(resource, quantity)) == quantity
    share = values.parse_percentage(f"{thousandths / 1000}%")
    assert values.parse_percentage(values.format_percentage(share)) == share


PIECES = [*"01.9e+-smhiGK%=!,():/<> ab\n\0é", "..", " in ", " notin ", "never", ":NoExecute"]


@seed(1)
@pytest.mark.parametrize(
    ("parse", "write"),
    [
        (parse_quantity, str),
        (values.parse_duration, values.format_duration),
        (values.parse_span, values.format_span),
        (labels.parse_selector, str),
        (labels.parse_taint, labels.format_taint),
    ],
)
@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_refused_or_keeps_its_meaning(parse, write, text):
    value = None
    with suppress(InputError):
        value = parse(text)
    assert value is None or parse(write(value)) == value
