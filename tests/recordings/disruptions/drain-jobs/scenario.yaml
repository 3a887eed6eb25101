name: drain-jobs
description: An eviction counts against backoffLimit unless a policy ignores it; the replacement policy
  sets the wait.
duration: 55s
behaviors:
- {selector: app=eager, stopAfter: never}
- {selector: app=patient, stopAfter: never}
- {selector: app=fragile, stopAfter: never}
- {selector: app=tolerant, stopAfter: never}
steps:
- at: 5s
  drain: {node: a1, timeout: 40s}
