name: api-drain
description: Six replicas in three zones keep four Ready while half the nodes are drained
behaviors:
- {selector: app=api, readyAfter: 20s}
traffic:
- {service: api, rate: 100}
steps:
# Three pods must leave. The budget holds the third until a replacement is Ready.
- {at: 5s, drain: {zone: a, timeout: 5m}}
- {at: 5s, drain: {node: b1, timeout: 5m}}
expect:
- {workload: Deployment/api, minReady: 4, recoversWithin: 1m}
- {service: api, maxErrorRate: 0%}
