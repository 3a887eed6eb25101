"""Ctrl-C gives exit code 130, wherever it strikes."""

import signal
from functools import partial

import pydantic
import pytest

from twin.drivers.cli import catalog, invocation
from twin.errors import ClusterUnreachableError, InputError


class Pressing(pydantic.BaseModel):
    """Pydantic turns a KeyboardInterrupt in a serializer into an error of its own."""

    value: int = 0

    @pydantic.field_serializer("value")
    def press(self, value):
        signal.raise_signal(signal.SIGINT)


def press_and_then(error):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        if error:
            raise error from None


@pytest.mark.parametrize(
    "press",
    [
        pytest.param(Pressing().model_dump, id="inside pydantic"),
        pytest.param(partial(press_and_then, ImportError("no C extension")), id="in an import"),
        pytest.param(partial(press_and_then, ClusterUnreachableError()), id="a worker dies of it"),
        pytest.param(partial(press_and_then, InputError("bad")), id="taken for bad input"),
        pytest.param(partial(press_and_then, None), id="swallowed"),
    ],
)
@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_exits_130_whatever_a_library_makes_of_it(press, monkeypatch, twin):
    monkeypatch.setattr(catalog, "emit", lambda text: press())
    assert twin("list", "idle") == (130, "", "interrupted\n")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_does_not_hide_that_a_restore_failed(monkeypatch, twin):
    monkeypatch.setattr(invocation, "invoke", lambda *_: press_and_then(None) or 4)
    assert twin("restore")[0] == 4
