name: pod-life
description: A rollout through an init container, a sidecar, three probes and preStop loses no request
behaviors:
- {container: migrate, exitAfter: 10s, exitCode: 0}
- {container: web, readyAfter: 20s}
- {container: proxy, stopAfter: 3s}
traffic:
- {service: web, rate: 100}
steps:
- {at: 5s, rolloutRestart: {workload: Deployment/web}}
expect:
- {workload: Deployment/web, minReady: 2}
- {service: web, maxErrorRate: 0%}
