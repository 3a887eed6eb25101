name: drain-in-turn
description: 'Two nodes are drained and uncordoned in turn under load, then one is tainted: with preStop
  and a budget nobody notices.'
duration: 75s
behaviors:
- {selector: app=web, readyAfter: 7s}
- {selector: app=db, readyAfter: 6s, stopAfter: 2s}
traffic:
- {service: web, rate: 20}
steps:
- at: 3s
  drain: {node: a1, timeout: 30s}
- uncordon: {node: a1}
- drain: {node: b1, timeout: 30s}
- uncordon: {node: b1}
- at: 45s
  taint: {node: c1, taint: 'patching:NoExecute'}
- at: 55s
  untaint: {node: c1, taint: 'patching:NoExecute'}
