name: jobs
description: An eviction spends a Job's backoffLimit unless its policy ignores it; Forbid delays a CronJob
duration: 10m
assumeNone: [pdb]
behaviors:
- {selector: "app in (fragile,sturdy)", exitAfter: 5m, exitCode: 0}
- {selector: app=report, exitAfter: 90s, exitCode: 0}
steps:
- {at: 5s, drain: {node: n1}}
expect:
- {workload: Job/fragile, finding: job-failed}
- {workload: Job/sturdy, finding: job-retried}
