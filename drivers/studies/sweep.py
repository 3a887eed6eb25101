"""Rehearses a scenario once for each node, zone or label value, or each pair of them."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Final

from msgspec.structs import replace

from twin.drivers.simulated.places import places_of
from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies import spare_nodes
from twin.drivers.studies.nodes import (
    chosen_nodes,
    hostnames,
    natural,
    nothing_to_lose,
    selector_of,
    workers,
)
from twin.drivers.studies.runner import Interrupted, Runner
from twin.drivers.studies.trials import Proposal, Trial, first_refusal
from twin.engine.store import Store
from twin.errors import InputError, suggest
from twin.model.meta import HOSTNAME, ZONE
from twin.model.node import Node
from twin.model.selector import LabelSelector
from twin.reports.render.places import Place, joined
from twin.reports.studies.outcome import Outcome, together
from twin.reports.studies.sweep import Skipped, Sweep, Target, TargetResult, worst_first
from twin.reports.verdict.judgement import FailOn
from twin.scenarios.actions import NodeAction
from twin.scenarios.format import Scenario
from twin.scenarios.loading import ScenarioFile
from twin.scenarios.steps import Step

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest

MOST_TARGETS: Final = 200_000
_OLD_ZONE: Final = "failure-domain.beta.kubernetes.io/zone"


def sweep(
    runner: Runner,
    file: ScenarioFile,
    params: Mapping[str, object] | None = None,
    namespace: str = "default",
    each: str | None = None,
    seeds: Sequence[int] | None = None,
    *,
    pairs: bool = False,
    among: LabelSelector | None = None,
    changes: "Sequence[Manifest]" = (),
    fail_on: FailOn = "error",
    count_spare: bool = False,
    exact_spare: bool = False,
    partial: bool = False,
) -> Sweep:
    """With `partial`, Ctrl-C returns what has finished, and the rest as `unfinished`."""
    each = check_sweep(file, params or {}, each)
    if fail_on == "new" and not changes:
        raise InputError("--fail-on new judges a change; name one with -f, or use --fail-on error")
    store, seeds = runner.prepared.base.store, seeds or default_seeds(runner.prepared)
    nodes = chosen_nodes(store, among)
    targets, skipped = _targets(store, nodes, file, each, pairs, among)
    if each == "node":
        places = places_of(runner.prepared)
        targets = [_placed(target, places) for target in targets]
    scenarios = [_fill(file, params or {}, namespace, target) for target in targets]
    proposal = Proposal(tuple(changes)) if changes else None

    # Trials are ordered by seed, so that a worker can reuse one rollout for all targets.
    trials = [Trial(s, seed, proposal, fail_on) for seed in seeds for s in scenarios]
    trials += [Trial(t.scenario, t.seed) for t in trials if proposal]
    order = spare_nodes.removal_order(store, nodes) if count_spare else []
    if order:
        removed = order if exact_spare else spare_nodes.quick_to_rehearse(store, order)
        removal = spare_nodes.removal_scenario(removed, scenarios[0])
        # This is the longest run. It goes first, so that the sweep does not wait for it at the end.
        trials.insert(0, Trial(removal, seeds[0], proposal, watch_pending=True))
    runner.begin("Sweeping", len(trials))
    outcomes: list[Outcome | None]
    try:
        outcomes = list(runner.run(trials))
    except Interrupted as interruption:
        if not partial:
            raise
        outcomes = interruption.outcomes
    lost = outcomes.pop(0) if order else None

    results, unfinished = [], []
    for index, target in enumerate(targets):
        own = outcomes[index :: len(targets)]
        made = [outcome for outcome in own if outcome]
        if len(made) < len(own):
            unfinished.append(target.name)
            continue
        after, before = made[: len(seeds)], made[len(seeds) :]
        if refusal := first_refusal(after):
            raise InputError(refusal)
        results.append(TargetResult(target, together(after, before, fail_on)))
    ranked = worst_first(results)
    known = lost and not lost.refusal and not unfinished
    return Sweep(
        scenarios[0].name,
        each,
        pairs,
        tuple(seeds),
        ranked,
        tuple(skipped),
        tuple(unfinished),
        spare_nodes.count_spare(order, workers(nodes), lost, ranked) if lost and known else None,
        fail_on,
        str(among or ""),
    )


def check_sweep(file: ScenarioFile, params: Mapping[str, object], each: str | None) -> str:
    """Check the arguments that need no cluster, and return what to sweep over."""
    each = each or file.each
    if not each:
        raise InputError("--each is missing; add --each node, --each zone or --each LABEL")
    name = _parameter(file, each)
    if name is None:
        wanted = "node" if each == "node" else "selector"
        fix = f'declare params: {{{wanted}: null}}, and write "${{{wanted}}}" in a step'
        raise InputError(f"{file.origin.source}: has no parameter {wanted} to sweep; {fix}")
    for given in params:
        if given == name or {given, name} <= set(file.one_of):
            raise InputError(f"--set {given}: the sweep sets the target; narrow it with -l")
    return each


def _parameter(file: ScenarioFile, each: str) -> str | None:
    names = {"node": ("node", "selector"), "zone": ("selector", "zone")}.get(each, ("selector",))
    return next((name for name in names if name in file.params), None)


def _targets(
    store: Store,
    nodes: Sequence[Node],
    file: ScenarioFile,
    each: str,
    pairs: bool,
    among: LabelSelector | None,
) -> tuple[list[Target], list[Skipped]]:
    label = HOSTNAME if each == "node" else _label(nodes, each)
    groups, skipped = _groups(store, nodes, None if each == "node" else label)
    size = 2 if pairs else 1
    if len(groups) < size:
        left = "; ".join(f"{each.name} is {each.reason}" for each in skipped[:3])
        problem = "--pairs needs two targets" if groups else "nothing is left to sweep"
        raise InputError(f"--each {each}: {problem}" + (f" ({left})" if left else ""))
    if pairs and (number := len(groups) * (len(groups) - 1) // 2) > MOST_TARGETS:
        raise InputError(f"--pairs: that is {number:,} pairs; narrow the nodes with -l")
    values = hostnames(store) if each == "node" else {name: name for name in groups}
    name = _parameter(file, each) or ""
    if name == "selector" and not values:
        raise InputError(f"some nodes share or lack {HOSTNAME}; give the scenario a `node`")
    if pairs and values and "selector" in file.params:
        name = "selector"

    targets = []
    for names in combinations(groups, size):
        members = [node for each_name in names for node in groups[each_name]]
        value = ",".join(names)
        if name == "selector":
            value = str(selector_of(label, (values[each_name] for each_name in names)))
            value += f",{among}" if among and each != "node" else ""
        note = _note(members, counted=each != "node" and len(members) > 1)
        member_names = tuple(node.name for node in members)
        targets.append(Target(" + ".join(names), member_names, {name: value}, note))
    return targets, skipped


def _placed(target: Target, places: Mapping[str, Place]) -> Target:
    place = joined(places[name] for name in target.nodes)
    return replace(target, zone=place.zone, pool=place.pool)


def _label(nodes: Sequence[Node], each: str) -> str:
    keys = {key for node in nodes for key in node.labels}
    for label in (ZONE, _OLD_ZONE) if each == "zone" else (each,):
        if label in keys:
            return label
    hint = "; sweep --each node" if each == "zone" else suggest(each, [*keys, "node", "zone"])
    label = ZONE if each == "zone" else each
    raise InputError(f'--each {each}: no node has the label "{label}"{hint}')


def _groups(
    store: Store, nodes: Sequence[Node], label: str | None
) -> tuple[dict[str, list[Node]], list[Skipped]]:
    found: dict[str, list[Node]] = {}
    skipped = []
    for node in nodes:
        value = node.labels.get(label) if label else node.name
        if value is None:
            skipped.append(Skipped(node.name, f"without the label {label}"))
        else:
            found.setdefault(value, []).append(node)
    groups = {}
    for name in sorted(found, key=natural):
        reasons = [nothing_to_lose(node, store) for node in found[name]]
        if all(reasons):
            skipped.append(Skipped(name, " or ".join(sorted(set(reasons)))))
        else:
            groups[name] = found[name]
    return groups, skipped


def _note(nodes: Sequence[Node], *, counted: bool) -> str:
    counts = {
        "control plane": sum(node.is_control_plane for node in nodes),
        "cordoned": sum(node.spec.unschedulable for node in nodes),
        "not Ready": sum(not node.ready for node in nodes),
    }
    notes = [f"{n} {what}" if nodes[1:] else what for what, n in counts.items() if n]
    return ", ".join([f"{len(nodes)} nodes", *notes] if counted else notes)


def _fill(
    file: ScenarioFile, params: Mapping[str, object], namespace: str, target: Target
) -> Scenario:
    ((name, value),) = target.params.items()
    values = [value] if name == "selector" else value.split(",")
    first, *others = (file.fill({**params, name: each}, namespace) for each in values)
    return _beside(first, others[0]) if others else first


def _beside(first: Scenario, second: Scenario) -> Scenario:
    """Merge two scenarios to run at once. This is for a pair, if a scenario takes one target."""
    steps = [_renumbered(step, len(first.steps)) for step in second.steps]
    if steps:
        steps[0] = steps[0].with_fields(at_ms=steps[0].at_ms or 0)
    shifted = (e.with_fields(step=e.step + len(first.steps)) for e in second.expect if e.step)
    return first.with_fields(steps=(*first.steps, *steps), expect=(*first.expect, *shifted))


def _renumbered(step: Step, by: int) -> Step:
    if isinstance(action := step.action, NodeAction) and action.nodes_of:
        return step.with_fields(action=action.with_fields(nodes_of=action.nodes_of + by))
    return step
