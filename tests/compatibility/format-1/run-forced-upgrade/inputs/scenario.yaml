format: 1
name: forced-upgrade
steps:
- upgradeNodes:
    node: n1
    maxSurge: 1
    drainTimeout: 1m
    onTimeout: force
