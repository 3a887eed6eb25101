name: redis-spread
description: Redis has one pod on each host of the zone that it prefers, and leaves it when it must
behaviors:
- {selector: app=redis, readyAfter: 10s}
steps:
- {at: 5s, drain: {node: a1, timeout: 5m}}
expect:
# a2 and a3 have a replica each, so the evicted one comes back in zone b.
- {workload: StatefulSet/redis, minServing: 2, recoversWithin: 30s}
