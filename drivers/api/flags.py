"""The flags that the command, the Python API and the pytest plugin read alike."""

from collections.abc import Sequence
from typing import Final

from twin.errors import InputError, suggest

MAX_RUNS: Final = 1000


def chosen_seeds(seed: int | None, runs: int | None) -> list[int] | None:
    """Return the seeds that --seed or --runs names, or None if neither is given."""
    if seed is not None and runs is not None:
        raise InputError("--seed N is that one run, and --runs N is seeds 1 to N; keep one")
    if seed is not None:
        if seed < 0:
            raise InputError(f"the seed is {seed}; give 0 or more")
        return [seed]
    if runs is not None and not 1 <= runs <= MAX_RUNS:
        raise InputError(f"the number of runs is {runs}; give 1 or more, up to {MAX_RUNS:,}")
    return None if runs is None else list(range(1, runs + 1))


def parse_params(pairs: Sequence[str] | None) -> dict[str, str]:
    """Split each `--set` at its first `=`."""
    params: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise InputError(f'--set "{pair}": write NAME=VALUE, like --set node=worker-1')
        if params.setdefault(name, value) != value:
            raise InputError(f"--set {name} has two values; keep one")
    return params


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f'{name} cannot be "{value}"{suggest(value, choices)}')
