"""`twin audit`: names a cluster's top risks, and needs no scenario."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from twin.drivers.cli import options, studying
from twin.drivers.cli.inputs import ClusterFlags, SeedFlags
from twin.drivers.python_gc import long_lived

if TYPE_CHECKING:
    from twin.reports.html.page import Page

Fix = Annotated[bool, Option("--fix", help="Prove a fix for each top risk, and for all together.")]


def audit(
    cluster: ClusterFlags,
    changes: options.Changes = None,
    fail_on: options.FailOn = options.FailOnLevel.CUSTOMER,
    fix: Fix = False,
    *,
    seeds: SeedFlags,
    flags: studying.StudyFlags,
) -> int:
    """Rehearse every usual fault, and name the risks that matter, one for each root cause.

    The faults are each node's crash and drain, each zone's loss, a spot reclaim, each pool's
    upgrade and each workload's restart. With -f and --fail-on new it checks a pull request, in
    the faults that bear on the change. With --out, an interrupted audit resumes, and
    --fix writes fix.yaml.
    """
    with long_lived():
        from twin.drivers.studies.audit import asking
        from twin.reports.audit.brief import audit_brief

    manifests = cluster.load_changes(changes)
    asking.check_audit(fail_on.value, manifests, fix)
    study = studying.Study("audit", cluster, flags, manifests, proposes_changes=fix)
    # Standard input is gone by the time that a command is pasted, but --out keeps the change.
    files = changes or []
    files = [str(flags.out / "inputs/changes.yaml")] if flags.out and "-" in files else files
    again = [*cluster.as_words(), *(word for file in files for word in ("-f", file))]
    with study.runner() as runner:
        found = asking.audit(
            runner, seeds.chosen, manifests, fail_on.value, again, fix=fix, partial=True
        )

    def page() -> "Page":
        from twin.reports.html.audit import render_audit

        return render_audit(found)

    return study.conclude(
        audit_brief(found),
        found.fixes.files if found.fixes else {},
        interrupted=found.interrupted,
        page=page,
    )
