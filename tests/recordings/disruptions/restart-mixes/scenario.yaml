name: restart-mixes
description: Pods of two containers under each policy, exits after 1 s and 20 s, repeated liveness kills,
  and a successThreshold.
duration: 164s
behaviors:
- {selector: app=quick, exitAfter: 1s, exitCode: 1}
- {selector: app=slow, exitAfter: 20s, exitCode: 1}
- {selector: app=never, container: main, exitAfter: 5s, exitCode: 1}
- {selector: app=never, container: other, exitAfter: 20s, exitCode: 0}
- {selector: app=on-failure, container: main, exitAfter: 10s, exitCode: 0}
- {selector: app=on-failure, container: other, exitAfter: 6s, exitCode: 2}
- {selector: app=always, container: other, exitAfter: 12s, exitCode: 0}
- {selector: app=hangs, unhealthyAfter: 6s, stopAfter: 2s}
- {selector: app=cautious, readyAfter: 4s}
- {selector: app=instant, exitAfter: 0s, exitCode: 1}
steps:
- at: 0s
  apply: {file: pods.yaml}
