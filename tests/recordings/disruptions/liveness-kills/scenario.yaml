name: liveness-kills
description: Kills by a probe restart at once while they are further apart than the back-off; the fifth
  has to wait.
duration: 140s
behaviors:
- {selector: app=hangs, unhealthyAfter: 17s, stopAfter: 2s}
steps:
- at: 0s
  apply: {file: pods.yaml}
