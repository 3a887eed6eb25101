name: gate-group
description: A queue releases each Job's pods together, or not at all
gateRules:
- {gate: example.com/quota, selector: queue=batch, quota: {cpu: 5}, groupBy: app, groupSize: 3}
behaviors:
- {selector: queue=batch, exitAfter: 2m, exitCode: 0}
steps:
- apply: {file: first.yaml}
- {at: 10s, apply: {file: second.yaml}}  # two of its three pods would fit the quota
expect:
- {workload: Job/first, recoversWithin: 10s}
- {workload: Job/second, recoversWithin: 2m10s}
