name: drain-odd-budgets
description: Budgets over bare pods, a Job and two Deployments; a pod that is already terminating; two
  drains at once.
duration: 60s
behaviors:
- {selector: app=db, stopAfter: 9s}
- {selector: app=web, readyAfter: 6s}
- {selector: app=api, readyAfter: 6s}
steps:
- at: 1s
  deletePod: {pod: db-0}
- at: 3s
  drain: {node: a1, timeout: 22s, force: true}
- at: 3s
  drain: {node: b1, timeout: 50s}
- at: 28s
  delete: {object: pdb/bare}
- at: 28s
  delete: {object: pdb/task}
- at: 31s
  drain: {node: a1, timeout: 20s, force: true}
