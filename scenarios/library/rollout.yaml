name: rollout
description: Restart a workload's pods by its update strategy, as kubectl rollout restart does.
params: {workload: null}
steps:
- rolloutRestart:
    workload: ${workload}
