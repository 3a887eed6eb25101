name: init-fails
description: A failing init container is retried with back-off, unless restartPolicy is Never.
duration: 65s
behaviors:
- {selector: app=retried, container: setup, exitAfter: 3s, exitCode: 1}
- {selector: app=never, container: setup, exitAfter: 3s, exitCode: 1}
steps:
- at: 0s
  apply: {file: pods.yaml}
