name: operator
description: Told what an operator's kind acts like, the twin replaces its pod
owners: {Broker: StatefulSet}  # without this line the verdict is UNKNOWN
behaviors:
- {selector: app=queue, readyAfter: 15s, stopAfter: 10s}
steps:
- {at: 5s, drain: {node: n1}}
expect:
- {workload: Broker/queue, minServing: 1, recoversWithin: 40s}
