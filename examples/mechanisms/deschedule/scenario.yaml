name: deschedule
description: A descheduler moves the pods that a relabelling left behind, as fast as their budget allows
behaviors:
- {selector: app=search, readyAfter: 10s}
steps:
- {at: 5s, label: {node: n2, label: disk=ssd}}
- label: {node: n1, label: disk=hdd}
- {at: 10s, deschedule: {}}
- {at: 1m, deschedule: {}}
expect:
- {workload: Deployment/search, minReady: 1, recoversWithin: 20s}
