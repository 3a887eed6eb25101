"""Small runs written as text, and the real recordings."""

from tests.paths import DISRUPTIONS
from twin.events import Event
from twin.reports.folder import read_run
from twin.run import Initial, InitialNode, InitialPod, InitialWorkload, Run, TrafficRow

WEB = "default/Deployment/web"
# Markup to a browser, to Plotly, to Markdown, to Rich and to a spreadsheet.
NASTY = '=1|[red]<a href="x">y</a></script><script>injected=1</script><img src=x>&amp;'


def real(case, number=1):
    return read_run(DISRUPTIONS / case / f"real-{number}").run


def story(text, *, source="live", nodes=("a",), end=300, because="duration", failures=None):
    """Rows are `SECONDS KIND NAME[@NODE] EVENT [DETAIL]`; web has a pod `web-N` on each node."""
    events = []
    for row in filter(None, map(str.strip, text.replace(";", "\n").splitlines())):
        time, kind, subject, event, *detail = row.split(maxsplit=4)
        name, _, node = subject.partition("@")
        namespace, owner = WEB.split("/", 1) if kind in {"Pod", "Workload"} else ("", "")
        node = name if kind == "Node" else node
        time_ms = round(float(time) * 1000)
        events.append(Event(time_ms, kind, namespace, name, owner, node, event, *detail))
    pods = [InitialPod(f"web-{i}", "", node, True, True) for i, node in enumerate(nodes)]
    initial = Initial(
        {WEB: InitialWorkload(len(pods), pods, [])},
        {node: InitialNode("z", True, False) for node in nodes},
    )
    traffic = [TrafficRow(s, "default", "web", 1000, n) for s, n in enumerate(failures or ())]
    simulated = len(events) if source == "twin" else 0
    return Run(
        source,
        None,
        initial,
        events,
        end * 1000,
        because,
        traffic=traffic,
        simulated_events=simulated,
    )


def nasty_run():
    """A crash in which every name and message is `NASTY`."""
    rows = [
        (10, "Node", "crashed"),
        (10, "Pod", "notServing"),
        (50, "Node", "unready"),
        (50, "Pod", "unready"),
        (60, "Pod", "deleted"),
        (60, "Pod", "created"),
        (60, "Pod", "unschedulable"),
        (90, "Pod", "scheduled"),
        (95, "Pod", "serving"),
        (95, "Pod", "ready"),
    ]
    owner = "Deployment/" + NASTY
    events = [
        Event(
            time * 1000,
            kind,
            "default" if kind == "Pod" else "",
            NASTY,
            owner if kind == "Pod" else "",
            "" if event in {"created", "unschedulable"} else NASTY,
            event,
            NASTY if event == "unschedulable" else "",
        )
        for time, kind, event in rows
    ]
    initial = Initial(
        {f"default/{owner}": InitialWorkload(1, [InitialPod(NASTY, "", NASTY, True, True)], [])},
        {NASTY: InitialNode("z", True, False)},
    )
    traffic = [TrafficRow(second, "default", NASTY, 10, 5) for second in range(100)]
    return Run("twin", 1, initial, events, 200_000, "duration", traffic=traffic)


def crowd(workloads):
    """Single replicas that go dark one after another."""
    initial, events = Initial(), []
    for i in range(workloads):
        name = f"w{i}"
        pods = [InitialPod(name, "", name, True, True)]
        initial.workloads[f"default/Deployment/{name}"] = InitialWorkload(1, pods, [])
        initial.nodes[name] = InitialNode("z", True, False)
        events.append(
            Event(i + 1, "Pod", "default", name, f"Deployment/{name}", name, "notServing")
        )
    return Run("twin", 1, initial, events, 100_000, "duration")
