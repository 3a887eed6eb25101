"""The phrases that describe an audit, which its brief and its page share."""

import re

from twin.reports.audit.faults import ROLLOUT, ROUTINE
from twin.reports.audit.harms import CAPACITY, Harm
from twin.reports.audit.result import Audit
from twin.reports.audit.risks import Risk
from twin.reports.render.outline import sentence
from twin.reports.words import count, listing, lost


def headline_of(risk: Risk, harm: Harm | None = None) -> str:
    """Name the root cause, and one of its harms: by default, the worst."""
    harm = harm or risk.worst
    # A fault has one step, which the fault's own name describes better.
    step = "the change" if harm.fault is ROLLOUT else f"the {harm.fault.kind}"
    text = re.sub(r"step 1 \(.*?\)", step, sentence(harm.finding)).removesuffix(", in the rollout")
    if risk.id == CAPACITY:
        hit = {each.finding.workload for each in risk.harms}
        return f"{count(len(hit), 'workload')} find no room on the nodes that are left: {text}"
    return text if harm.finding.workload == risk.workload else f"{risk.workload} is down, so {text}"


def details_of(audit: Audit, risk: Risk) -> list[tuple[str, str]]:
    details = [("when", _when(risk)), ("why", risk.worst.finding.cause), ("fix", risk.fix)]
    if harm := risk.blocking:
        details.append(("also", f"it blocks {harm.fault.phrase}: {harm.finding.fix}"))
    return [*details, ("see", audit.command(risk.worst))]


def _when(risk: Risk) -> str:
    """Name the worst fault of each kind. Routine operations are listed apart from accidents."""
    if risk.worst.fault is ROLLOUT:
        return "as soon as the change is applied"
    groups: dict[str, list[str]] = {}
    for kind, harm in risk.by_kind.items():
        most = max((loss.seconds for loss in harm.losses.values()), default=0)
        seconds = f" ({lost(most)})" if most and harm is not risk.worst else ""
        how = "routinely" if kind in ROUTINE else "by accident"
        groups.setdefault(how, []).append(harm.fault.phrase + seconds)
    return "; ".join(f"{how}, in {' or '.join(phrases[:2])}" for how, phrases in groups.items())


def loss_figure(seconds: float, lasting: float) -> str:
    """`lasting` is the share of requests that goes on failing."""
    return "no end" if lasting else lost(seconds)


def zone_answer(audit: Audit) -> list[str]:
    """Say how many nodes it would take to survive the loss of any one zone."""
    if not audit.zones:
        return []
    launched = max(zone.launched for zone in audit.zones)
    if nodes := audit.nodes_to_add:
        each = [f"{n.count} in zone {n.zone} like {n.like}" for n in nodes]
        total = count(sum(n.count for n in nodes), "more node")
        text = f"To survive the loss of any one zone takes {total}: {listing(each, 6)}"
        text += f"; the autoscaler adds up to {launched} more" if launched else ""
    elif launched:
        text = f"After a zone's loss, the autoscaler adds up to {count(launched, 'node')} elsewhere"
    else:
        text = "To survive the loss of any one zone, no node needs to be added"
    if stranded := [ref for zone in audit.zones for ref in zone.stranded]:
        text += f". Even so, {listing(stranded, 2)} would lack pods until the zone is back"
    return [text]
