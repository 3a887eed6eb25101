name: overload
description: The budget is kept, but two pods cannot carry the load of three
behaviors:
- {selector: app=web, capacity: 100}
traffic:
- {service: web, rate: 250}
steps:
- {at: 5s, drain: {node: n1}}
- {at: 2m, uncordon: {node: n1}}
expect:
- {workload: Deployment/web, minReady: 2}
- {service: web, finding: error-rate}
