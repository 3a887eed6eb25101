"""What the twin cannot know about a pod's scheduling.

No upstream file: these are limits of the twin.
"""

from collections.abc import Iterator

from twin.model.pod import Pod
from twin.run import Doubt
from twin.scheduler.filtering import Filtering
from twin.words import listed


def no_profile(pod: Pod) -> Doubt:
    name = pod.template.spec.scheduler_name
    summary = f'Its pods are placed by the scheduler "{name}", which has no profile'
    remedy = f"Pass --scheduler-config with a profile whose schedulerName is {name}"
    return Doubt("unknown-scheduler", pod.workload, summary, remedy, excuses=True)


def doubts_about(pod: Pod, filtering: Filtering) -> Iterator[Doubt]:
    profile, spec = filtering.profile, pod.template.spec
    if spec.resource_claims:
        claims = listed(claim.name for claim in spec.resource_claims)
        summary = f"Its pods need resource claims ({claims}), whose devices are not modelled"
        remedy = "Check that the remaining nodes have the devices, or ignore it in the profile"
        yield Doubt("resource-claims", pod.workload, summary, remedy, excuses=True)
    missing = []
    for part in profile.unmodelled:
        if not part.resources or pod.template.requests.keys() & part.resources:
            missing.append(part.name)
    if missing:
        summary = f"Where its pods go also depends on {listed(missing)}, which is not modelled"
        remedy = "Supply it as a Python plugin, or take it out of --scheduler-config"
        yield Doubt("unmodelled-plugin", pod.workload, summary, remedy, excuses=True)
    if spec.volumes:
        for plugin in filtering.plugins:
            yield from plugin.doubts(pod, filtering.cluster)
