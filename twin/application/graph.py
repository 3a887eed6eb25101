"""Describes a cluster's entry points, calls, add-ons and tiers at time zero."""

import fnmatch
from collections.abc import Collection, Iterator

from twin.application.calls import Calls
from twin.application.entry_points import EntryPoints
from twin.engine.addon import Addon
from twin.engine.config import Behavior, Config, TierRule
from twin.graph import Call, EntryRoute, Graph, InstalledAddon, Tier, is_entry_point
from twin.model import policy
from twin.refs import kind_of, namespace_of, short_name
from twin.start.base import Base
from twin.start.installed import Installed, System, installed


def graph_of(base: Base, config: Config) -> Graph:
    calling = tuple(each for each in config.behaviors if each.calls is not None)
    loaded = tuple(each.target for each in config.traffic if not is_entry_point(each.target))
    return base.last_derived(_describe, config.addons, calling, loaded, config.tiers)


def unmatched_entries(base: Base, config: Config, shipped: Collection[str]) -> Iterator[str]:
    """Yield the entries of `tiers`, and the user's own add-ons, that match no workload."""
    for rule in config.tiers:
        if not any(_ruled(base, rule)):
            yield f"the tier of {rule.workload or rule.selector or rule.namespace}"
    found = installed(base, config.addons).workloads
    for addon in config.addons:
        if addon.match and addon.name not in shipped and addon.name not in found:
            yield f"the add-on {addon.name}"


def dns_service(base: Base, addons: Installed) -> str:
    """Return the key of cluster DNS's Service, if the snapshot has it."""
    shared = (addon for addon in addons.providing("dns") if not addon.per_node)
    pods = addons.in_use(shared)
    services = [each for pod in pods for each in base.store.services_of(pod.template)]
    services.sort(key=lambda s: (s.name != "kube-dns", all(p.port != 53 for p in s.spec.ports)))
    return services[0].key if services else ""


def _describe(
    base: Base,
    catalog: tuple[Addon, ...],
    behaviors: tuple[Behavior, ...],
    loaded: tuple[str, ...],
    rules: tuple[TierRule, ...],
) -> Graph:
    addons, mentions = installed(base, catalog), base.snapshot.mentions
    finder = Calls(base.store, addons, behaviors)
    calls: dict[str, list[Call]] = {}
    calling = any(addons.by_name[name].calls for name in addons.workloads)
    for ref, workload in base.initial.workloads.items() if mentions or behaviors or calling else ():
        for pod in workload.pods[-1:]:
            calls[ref] = finder.of(base.store.pods[f"{namespace_of(ref)}/{pod.name}"], mentions)
    routes = {}
    for name, entry in sorted(EntryPoints(base, addons, base.snapshot.routes).by_name.items()):
        backends: dict[str, float] = {}
        for path, share in entry.backends.items():
            backends[path.service] = backends.get(path.service, 0) + share
        fronts = tuple(path.service for path in entry.fronts if not path.members)
        routes[name] = EntryRoute(backends, fronts, entry.through)

    dns = dns_service(base, addons)
    reached = [*loaded, *(key for route in routes.values() for key in route.backends)]
    every = [call for each in calls.values() for call in each]
    named = [*reached, *(call.service for call in every), *filter(None, [dns])]
    named += [key for route in routes.values() for key in route.fronts]
    blind = _has_unseen_backends(base, addons, finder, reached[len(loaded) :], calls)
    default: Tier = "background" if reached and not blind else "customer"
    tiers: dict[str, Tier] = {}
    for key in reached:  # The list grows as calls are followed.
        for ref in finder.behind(key):
            if ref not in tiers:
                tiers[ref] = "customer"
                reached += (call.service for call in calls.get(ref, ()))
    tiers = dict(_usual_tiers(base, catalog)) | tiers
    tiers |= dict.fromkeys(_platform(base, addons, finder), "platform")
    tiers |= {ref: rule.tier for rule in rules for ref in _ruled(base, rule)}

    used = {name for route in routes.values() for name in route.through}
    found = [each for each in catalog if each.name in addons.workloads or each.name in used]
    members = {each.name: tuple(addons.workloads.get(each.name, ())) for each in found}
    return Graph(
        routes,
        tuple(sorted(every, key=lambda call: (call.caller, call.service))),
        {key: tuple(sorted(finder.behind(key))) for key in sorted(set(named))},
        dns,
        tuple(InstalledAddon(a.name, members[a.name], tuple(_mechanisms(a))) for a in found),
        {ref: tier for ref, tier in sorted(tiers.items()) if tier != default},
        default,
        {ref: a.budgets.advice for a in found if a.budgets for ref in members[a.name]},
        tuple(ref for system in addons.all_systems for ref in _voters(base, system)),
        control_plane_zones=tuple(sorted(n.zone for n in base.store.nodes if n.is_control_plane)),
    )


def _has_unseen_backends(
    base: Base, addons: Installed, finder: Calls, reached: list[str], calls: dict[str, list[Call]]
) -> bool:
    """Whether customers come in through an Ingress or a proxy that hides where they go next."""
    routes = base.snapshot.routes
    if any(kind_of(ref) == "Ingress" and not route.backends for ref, route in routes.items()):
        return True
    fronts = {ref for addon in addons.providing("ingress") for ref in addons.workloads[addon.name]}
    return any(
        ref in fronts and not calls.get(ref) for key in reached for ref in finder.behind(key)
    )


def _voters(base: Base, system: System) -> list[str]:
    refs = [ref for ref in system.workloads if any(map(system.votes, base.pods_of(ref)))]
    return refs if system.addon.quorum and refs[1:] else []


def _usual_tiers(base: Base, catalog: tuple[Addon, ...]) -> Iterator[tuple[str, Tier]]:
    for addon in catalog:
        for pattern, tier in addon.tiers.items():
            yield from ((ref, tier) for ref in fnmatch.filter(base.initial.workloads, pattern))


def _platform(base: Base, addons: Installed, finder: Calls) -> Iterator[str]:
    for name, refs in addons.workloads.items():
        if addons.by_name[name].provides:
            yield from refs
    for kind in (policy.ValidatingWebhookConfiguration, policy.MutatingWebhookConfiguration):
        for hook in (hook for each in base.store.table(kind) for hook in each.webhooks):
            if hook.failure_policy == "Fail" and hook.service_key:
                yield from finder.behind(hook.service_key)


def _ruled(base: Base, rule: TierRule) -> Iterator[str]:
    for ref, workload in base.initial.workloads.items():
        if rule.namespace in (None, namespace_of(ref)) and rule.workload in (None, short_name(ref)):
            if rule.selector is None or any(map(rule.selector.matches, workload.labels)):
                yield ref


def _mechanisms(addon: Addon) -> Iterator[str]:
    if addon.provides:
        yield f"provides {addon.provides}"
    if addon.singleton:
        yield "singleton"
    parts = {"quorum": addon.quorum, "primary": addon.primary, "owns budgets": addon.budgets}
    rest = {"proxy": addon.proxy or addon.load_balancer, "scratch": addon.scratch}
    yield from (
        name for name, part in (parts | rest | {"optional": addon.optional}).items() if part
    )
