format: 1
name: drain-single-replica
description: 'One replica and no PDB: the drain succeeds and the service goes dark.'
duration: 50s
behaviors:
- selector: app=web
  readyAfter: 20s
traffic:
- service: web
  rate: 20.0
steps:
- at: 5s
  drain:
    node: a1
    timeout: 1m
