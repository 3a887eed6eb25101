"""A real Prometheus stops a game day."""

import threading

import pytest

from tests.drivers.live import shop
from tests.drivers.live.days import CORDON, HOLD

ERRORS = "max(shop_error_ratio)"


@pytest.fixture(scope="module")
def plane(start_control_plane):
    return shop.open_shop(start_control_plane)


@pytest.fixture(scope="module")
def url(plane, serve, start_prometheus):
    """Cordoning n1 makes the shop fail, and cordoning n2 makes its metric go."""
    over = threading.Event()

    def metrics(_):
        # Prometheus goes on scraping after this module's API server has stopped.
        if over.is_set():
            return 503, {}, b""
        nodes = shop.state(plane)[0]
        text = "" if nodes["n2"][0] else f"shop_error_ratio {0.3 if nodes['n1'][0] else 0.001}\n"
        return 200, {"Content-Type": "text/plain; version=0.0.4"}, text.encode()

    yield f"http://{start_prometheus(serve(metrics))}"
    over.set()


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"query": "shop_eror_ratio", "max": 1}, "gives no number"),
        ({"query": "max(shop_error_ratio", "max": 1}, "does not take this for an instant query"),
        ({"query": "shop_error_ratio[1m]", "max": 1}, "does not take this for an instant query"),
        ({"query": f"scalar({ERRORS})", "min": 0.5}, "is at 0.001, under 0.5"),
        ({"query": "vector(1) / 0", "max": 1}, "is at inf, over 1"),
    ],
)
def test_query_that_could_not_guard_the_day_is_refused(game, url, capsys, entry, reason):
    assert game.play([CORDON], "--prometheus", url, abort=[entry]) == 2
    assert reason in capsys.readouterr().err
    assert not game.out.exists()


def test_query_needs_a_server(game, capsys):
    assert game.play([CORDON], abort=[{"query": ERRORS, "max": 0.05}]) == 2
    assert "give --prometheus URL" in capsys.readouterr().err


def test_broken_limit_aborts_the_day(game, url):
    abort = [{"query": ERRORS, "max": 0.05}]
    assert game.play([CORDON, HOLD], "--prometheus", url, abort=abort) == 1
    stored = game.stored
    assert (stored.run.ended_because, stored.judgement.verdict) == ("aborted", "FAIL")
    assert f"{ERRORS} is at 0.3, over 0.05" in stored.judgement.findings[0].summary
    assert game.as_before


def test_query_that_stops_giving_a_number_stops_the_day(game, url):
    steps, abort = [{"cordon": {"node": "n2"}}, HOLD], [{"query": ERRORS, "max": 0.5}]
    assert game.play(steps, "--prometheus", url, "--max-gap", "2s", abort=abort) == 1
    assert (game.stored.run.ended_because, game.as_before) == ("lostSight", True)
