name: multi-attach
description: Deleting a pod by force does not free its disk, which stays on the dead node for six minutes
steps:
- {at: 5s, failNode: {node: a1}}
- {at: 2m, deletePod: {pod: db-0, force: true}}
expect:
- {workload: StatefulSet/db, maxDowntime: 9m}
