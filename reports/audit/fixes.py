"""What `twin audit --fix` found for each top risk, and how the brief tells it."""

from typing import Literal

from msgspec import Struct

from twin.reports.render import brief as b
from twin.reports.studies.fix import Amendment, Rejection, cost_of, cost_text
from twin.reports.verdict.judgement import Verdict
from twin.reports.words import count, listing, lost

# A risk that is `eased` stays, at no more than two thirds of its seconds in a node's crash.
Outcome = Literal["cleared", "eased", "unfixed"]


class Remedy(Struct, frozen=True, rename="camel"):
    # The id of the risk.
    risk: str
    outcome: Outcome
    changes: tuple[Amendment, ...] = ()
    # For one that is eased, the seconds that it costs in a node's crash, before and after.
    seconds: tuple[float, float] | None = None
    rejected: tuple[Rejection, ...] = ()
    # The changes that were not tried, and why.
    withheld: str = ""


class Fixes(Struct, frozen=True, rename="camel"):
    remedies: tuple[Remedy, ...]
    # The rest is from a whole audit with all the changes: its verdict, and the ids of its risks.
    verdict_after: Verdict
    risks_after: tuple[str, ...]
    new_risks: tuple[str, ...]
    files: dict[str, str]

    @property
    def proven(self) -> bool:
        cleared = {each.risk for each in self.remedies if each.outcome == "cleared"}
        return bool(self.files) and not self.new_risks and cleared.isdisjoint(self.risks_after)


def fix_sections(fixes: Fixes) -> list[b.Section]:
    items = [_item(each) for each in fixes.remedies]
    return [b.Items("Fixes", items), b.Notes("All fixes together", "together", _together(fixes))]


def _item(remedy: Remedy) -> b.Item:
    if not remedy.changes:
        tried = [("tried", str(rejection)) for rejection in remedy.rejected[:1]]
        details = [*tried, ("not tried", remedy.withheld)]
        return b.Item("unfixed", f"{remedy.risk}: no edit is proven; see its fix above", details)
    text = remedy.risk
    if remedy.seconds:
        before, after = map(lost, remedy.seconds)
        text += f": a node's crash costs {after} in place of {before}"
    details = [
        ("change", each.change if each.object == remedy.risk else f"{each.object}: {each.change}")
        for each in remedy.changes
    ]
    details.append(("cost", cost_text(*cost_of(remedy.changes))))
    details += dict.fromkeys(("mind", each.caveat) for each in remedy.changes)
    return b.Item(remedy.outcome, text, [*details, ("not tried", remedy.withheld)])


def _together(fixes: Fixes) -> list[str]:
    if not fixes.files:
        return []
    left = fixes.risks_after
    text = f"With {listing(fixes.files)}, the audit is a {fixes.verdict_after}"
    text += f", for {count(len(left), 'risk')}: {listing(left)}" if left else ""
    if fixes.new_risks:
        return [f"{text}. Not proven: new or worse are {listing(fixes.new_risks)}"]
    if not fixes.proven:
        return [f"{text}. Not proven: a risk that one change cleared is back"]
    return [f"{text}. No risk is new or worse"]
