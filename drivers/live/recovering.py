"""The part of a restore that runs the user's commands, and sees that each host is back."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Final

from twin.drivers.live.client import LiveCluster
from twin.drivers.live.commands import CommandError, Commands
from twin.drivers.live.fields import taint_name
from twin.drivers.live.hosts import State, find_node, wait_until_back
from twin.drivers.live.journal import Entry, Faulted, Journal, Ran
from twin.drivers.live.undoing import Restoration
from twin.reports.words import listing, span

_NOT_BACK: Final[dict[State, str]] = {
    "down": "is still down: it sends no heartbeat, or is not Ready",
    "unseen": "may still be down: the cluster does not answer",
    "ready": "may still be down: its heartbeats cannot be read",
}


def recover(
    journal: Journal, connect: Callable[[], LiveCluster], commands: Commands, result: Restoration
) -> None:
    """Run the commands that recover hosts and undo steps, and wait for the hosts.

    A fault that was asked for and never seen may land after its recovery, which is then repeated.
    """
    latest = time.time() + commands.timeout_s
    while True:
        began, hosts = time.time(), _by_host(journal)
        until = {node: min(latest, may_land_until(each)) for node, each in hosts.items()}
        errors = _run_commands(journal, commands, result.say)
        if late := [node for node in hosts if until[node] > time.time()]:
            left = span(round(max(until.values()) - time.time()))
            result.say(f"watching {listing(late)} for {left}, as a fault may still land")
        states, problems = wait_until_back(connect, until, commands.timeout_s), {}
        for node, state in states.items():
            error = errors.get(node, "")
            if state == "gone":
                result.left.append(f"Node/{node}: someone else has deleted it since")
            elif state in ("back", "ready") and not error:
                result.did(f"Node/{node}: recovered")
            elif state == "back":
                result.left.append(f"Node/{node} is up, though {error}; see that it is whole")
            else:
                problems[node] = f"Node/{node} {_NOT_BACK[state]}" + (error and f"; {error}")
                continue
            journal.settle(hosts[node])
        if not any(states[node] == "down" and until[node] > began for node in problems):
            break
    # An undo is kept for the next restore while a host that it may have to bring back is down.
    needed = any(map(_by_tool, journal.of(Faulted)))
    for entry in journal.of(Ran):
        if error := errors.get(entry.number, ""):
            result.failed.append(f"{entry.change.subject}: {error}")
        elif not entry.change.target:
            result.left.append(f"{entry.change.subject} has no undo; see to what it did")
            journal.settle([entry])
        elif not needed:
            result.did(f"{entry.change.subject}: its undo exited 0")
            journal.settle([entry])
    result.failed += problems.values()


def run_undo(entry: Entry, commands: Commands, stopped: threading.Event | None = None) -> None:
    change = entry.change
    assert isinstance(change, Ran)
    if (command := commands.undo.get(change.target)) is None:
        raise CommandError("its undo is not known; give the game day's --scenario")
    command.run(change.values, "its undo", commands.timeout_s, stopped)


def marks_of(cordoned: bool, taints: Iterable[str]) -> list[str]:
    """Return what a tool may leave on a node. Kubernetes sets and removes its own taints."""
    own = (taint for taint in taints if not taint.startswith("node.kubernetes.io/"))
    return ["cordon"] * cordoned + [f"taint {taint}" for taint in sorted(own)]


def unreverted(ran: Iterable[Entry], cluster: LiveCluster) -> Iterator[str]:
    """Name the cordons and taints that are not as they were before a step's command."""
    before = {n: m for e in ran if isinstance(e.change, Ran) for n, m in e.change.nodes.items()}
    for name, marks in before.items():
        if node := find_node(cluster, name):
            taints = map(taint_name, node["spec"].get("taints", ()))
            if changed := set(marks) ^ set(
                marks_of(node["spec"].get("unschedulable", False), taints)
            ):
                yield f"Node/{name}: {listing(sorted(changed))} not as before a step's command"


def _run_commands(
    journal: Journal, commands: Commands, say: Callable[[str], None]
) -> dict[str | int, str]:
    """Return what went wrong, by node or by the number of a step's entry."""
    errors: dict[str | int, str] = {}

    def attempt(key: str | int, subject: str, command: Callable[[], None]) -> None:
        say(f"undoing   {subject}")
        try:
            command()
        except CommandError as error:
            errors[key] = str(error)
            say(f"warning: {subject}: {error}\n{error.output}".strip())

    hosts = [node for node, each in _by_host(journal).items() if not all(map(_by_tool, each))]
    with ThreadPoolExecutor(len(hosts) or 1) as pool:
        recoveries = [
            pool.submit(attempt, n, f"Node/{n}", partial(commands.act_on_host, "recover", n))
            for n in hosts
        ]
        # A step's command may rest on an earlier one, so their undos run in turn, newest first.
        for entry in (each for each in reversed(journal.of(Ran)) if each.change.target):
            attempt(entry.number, entry.change.subject, partial(run_undo, entry, commands))
        for each in recoveries:
            each.result()
    return errors


def _by_host(journal: Journal) -> dict[str, list[Entry]]:
    hosts: dict[str, list[Entry]] = defaultdict(list)
    for entry in journal.of(Faulted):
        hosts[entry.change.target].append(entry)
    return hosts


def _by_tool(entry: Entry) -> bool:
    return isinstance(entry.change, Faulted) and entry.change.by_tool


def may_land_until(entries: list[Entry]) -> float:
    unseen = (each.change for each in entries if each.state == "intended")
    return max((each.until for each in unseen if isinstance(each, Faulted)), default=0)
