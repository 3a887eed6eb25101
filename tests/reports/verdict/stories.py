"""Builds runs from a few lines of story, so that the judge is tested apart from the twin."""

from twin.events import Event, unschedulable_reason
from twin.reports.verdict.judge import judge
from twin.run import Initial, InitialNode, InitialPod, InitialWorkload, Run, TrafficRow
from twin.scenarios.loading import parse_scenario_file


def workload(*nodes, kind="Deployment", name="web", desired=None, static=False, labels=None):
    """Pods are NAME-0, NAME-1, ...: `a1` is Ready there, `!a1` is not, `-` waits, `?` is gated."""
    pods = [
        InitialPod(
            name if kind == "Pod" else f"{name}-{index}",
            "",
            node.strip("!-?"),
            ready=node[0].isalpha(),
            serving=node[0].isalpha(),
            gated=node == "?",
            services=(name,),
        )
        for index, node in enumerate(nodes)
    ]
    wanted = len(nodes) if desired is None else desired
    return {
        f"default/{kind}/{name}": InitialWorkload(wanted, pods, labels or [{"app": name}], static)
    }


def story(workloads, *lines, end=600, because="settled", new=(), **fields):
    """Each line is `TIME SUBJECT EVENT[+EVENT][:REASON] [DETAIL [| CAUSE]]`.

    A subject is `POD@NODE`, a node, a step's number, `Kind/name` or `cluster`.
    """
    owners = {ref.split("/")[2]: ref.partition("/")[2] for ref in (*workloads, *new)}
    timeline = []
    for line in "\n".join(lines).splitlines():
        if not line.strip():
            continue
        line, _, cause = line.partition(" | ")
        time, subject, events, *rest = line.split(maxsplit=3)
        events, _, reason = events.partition(":")
        name, at, node = subject.partition("@")
        if at:
            where = (
                "Pod",
                "default",
                name,
                owners.get(name) or owners[name.rpartition("-")[0]],
                node,
            )
        elif "/" in name:
            where = ("Workload", "default", name.partition("/")[2], name, "")
        elif name.isdigit():
            where = ("Step", "", name, "", "")
        else:
            where = (
                ("Cluster", "", "", "", "") if name == "cluster" else ("Node", "", name, "", name)
            )
        timeline += [
            Event(
                round(float(time) * 1000), *where, event, "".join(rest), cause=cause, reason=reason
            )
            for event in events.split("+")
        ]
    timeline.sort(key=lambda event: event.time_ms)
    nodes = {name: InitialNode(name[0], ready=True, cordoned=False) for name in ("a1", "b1", "c1")}
    fields.setdefault("new_workloads", {ref: [{"app": ref.split("/")[2]}] for ref in new})
    source = fields.pop("source", "twin")
    return Run(source, 1, Initial(workloads, nodes), timeline, end * 1000, because, **fields)


def evicted(time, pod, reason="EvictionByEvictionAPI"):
    return f"{time} {pod} terminating {reason}\n{time + 0.5} {pod} notServing+unready+deleted"


def started(time, pod, takes=10):
    unplaced = pod.partition("@")[0] + "@"
    return f"{time} {unplaced} created\n{time} {pod} scheduled\n{time + takes} {pod} serving+ready"


def pending(time, pod, message="0/3 nodes are available: 2 Insufficient cpu."):
    reason = unschedulable_reason(message)
    return f"{time} {pod}@ created\n{time} {pod}@ unschedulable:{reason} {message}"


def crashed(time, node, *pods):
    lines = [f"{time} {node} crashed", f"{time + 48} {node} unready"]
    lines.append(f"{time + 48} {node} tainted node.kubernetes.io/unreachable:NoExecute")
    for pod in pods:
        lines += [f"{time} {pod}@{node} notServing", f"{time + 48} {pod}@{node} unready"]
    return "\n".join(lines)


def traffic(seconds, failing=(), share=1.0, service="web"):
    return [
        TrafficRow(second, "default", service, 10, 10 * share * (second in failing))
        for second in range(seconds)
    ]


def scenario(text=""):
    text += "" if "steps:" in text else "\nsteps: []"
    return parse_scenario_file(text.encode(), "test.yaml").fill()


def judged(run, text="", **options):
    return judge(run, scenario(text), **options)


def said(judgement):
    """Return the verdict, and `severity code` for all that is not a mere note."""
    findings = [f"{f.severity} {f.code}" for f in judgement.findings if f.severity != "info"]
    return " ".join([judgement.verdict, ", ".join(sorted(findings))]).strip()
