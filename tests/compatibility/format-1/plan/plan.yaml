format: 1
name: plan
steps:
- addNode:
    like: n1
    node: surge-1
- upgradeNodes:
    selector: kubernetes.io/hostname in (n1,n3,n2)
    maxUnavailable: 2
    drainTimeout: 10m
    replace: false
    downFor: 5m
    order:
    - n1
    - n3
    - n2
- wait: settled
- cordon:
    node: surge-1
- drain:
    node: surge-1
    timeout: 10m
- wait: settled
- deleteNode:
    node: surge-1
