name: shop-game-day
description: A drain under a budget, a NoExecute taint, a gate, a crashing container and a dead node.
behaviors:
- {selector: app=web, readyAfter: 3s}
- {selector: app=api, readyAfter: 5s}
- {selector: app=cache, readyAfter: 4s}
traffic:
- {service: web, rate: 20}
steps:
- {at: 2s, drain: {node: a1, timeout: 1m}}
- {uncordon: {node: a1}}
- {at: 20s, taint: {node: b1, taint: "maintenance=now:NoExecute"}}
- {at: 22s, releaseGate: {pod: report}}
- {at: 24s, killContainer: {pod: cache-0}}
- {at: 28s, untaint: {node: b1, taint: maintenance}}
- {at: 32s, failNode: {node: b1, mode: crash}}
expect:
- {workload: Deployment/api, minReady: 1}
- {workload: Deployment/web, minServing: 1, recoversWithin: 2m}
- {service: web, maxErrorRate: 1%}
abort:
- {service: web, maxErrorRate: 90%, window: 10s}
