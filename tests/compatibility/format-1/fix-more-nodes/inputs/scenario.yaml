format: 1
name: drain-without-room
steps:
- drain:
    node: n1
    timeout: 5m
expect:
- workload: Deployment/web
  recoversWithin: 1m
