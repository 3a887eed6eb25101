format: 1
name: gate-group
description: A queue releases each Job's pods together, or not at all
behaviors:
- selector: queue=batch
  exitAfter: 2m
  exitCode: 0
gateRules:
- gate: example.com/quota
  selector: queue=batch
  quota:
    cpu: '5'
  groupBy: app
  groupSize: 3
steps:
- apply:
    file: first.yaml
- at: 10s
  apply:
    file: second.yaml
expect:
- workload: Job/first
  recoversWithin: 10s
- workload: Job/second
  recoversWithin: 2m10s
