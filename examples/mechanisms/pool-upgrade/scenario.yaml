name: pool-upgrade
description: A surge node gives each evicted pod a place at once; without one it waits for a boot
params: {surge: 1}
behaviors:
- {selector: app=web, readyAfter: 20s}
traffic:
- {service: web, rate: 100}
steps:
- upgradeNodes: {selector: pool=general, maxSurge: "${surge}", downFor: 90s, drainTimeout: 15m}
expect:
- {workload: Deployment/web, minReady: 2, recoversWithin: 45s}
- {service: web, maxErrorRate: 0%}
