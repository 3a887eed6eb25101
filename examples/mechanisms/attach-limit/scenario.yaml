name: attach-limit
description: A node that takes two disks has no room for a third pod, however idle it is
assumeNone: [pdb]
steps:
- {at: 5s, drain: {node: a1}}
expect:
- {workload: StatefulSet/db, finding: short}
