name: relabel
description: "Mistake: relabelling a node moves no pod, since only the scheduler reads a nodeSelector"
steps:
- {at: 5s, label: {node: n2, label: disk=ssd}}
- label: {node: n1, label: disk=hdd}
expect:
- {workload: Deployment/search, finding: misplaced}
- {workload: Deployment/search, minReady: 2}
