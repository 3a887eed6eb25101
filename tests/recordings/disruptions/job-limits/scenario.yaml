name: job-limits
description: Jobs end by deadline, by a failure policy, and by restarts under OnFailure.
duration: 60s
behaviors:
- {selector: app=deadline, stopAfter: 5s}
- {selector: app=fatal, exitAfter: 4s, exitCode: 42}
- {selector: app=counted, exitAfter: 4s, exitCode: 1}
- {selector: app=in-place, exitAfter: 4s, exitCode: 1}
steps:
- at: 0s
  apply: {file: jobs.yaml}
