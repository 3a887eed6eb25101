name: preemption-pdb
description: Preemption spares a lower-priority pod that a PDB guards, until it has no other victim.
duration: 45s
behaviors:
- {selector: app=guarded, stopAfter: 6s}
- {selector: app=exposed, stopAfter: 6s}
steps:
- at: 5s
  scale: {workload: deployment/urgent, replicas: 1}
- at: 25s
  scale: {workload: deployment/urgent, replicas: 2}
