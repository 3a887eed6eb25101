name: local-volume
description: A drained pod loses its emptyDir, and waits for the node that has its local volume
assumeNone: [pdb]
steps:
- {at: 5s, drain: {node: n1}}
- {at: 10m, uncordon: {node: n1}}
expect:
- {workload: StatefulSet/db, finding: emptydir-lost}
- {workload: StatefulSet/db, maxDowntime: 10m}
