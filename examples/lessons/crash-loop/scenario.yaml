name: crash-loop
description: "Mistake: a crashing pod is never rescheduled; its kubelet restarts it ever more slowly"
duration: 20m
behaviors:
- {selector: app=worker, exitAfter: 10s, exitCode: 1}
expect:
- {workload: Deployment/worker, finding: crash-loop}
