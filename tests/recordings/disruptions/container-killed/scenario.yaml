name: container-killed
description: Killed containers restart with back-off; slow probes decide when they count as Ready again.
duration: 100s
behaviors:
- {selector: app=quick, readyAfter: 3s}
- {selector: app=default-probe, readyAfter: 4s}
steps:
- at: 5s
  killContainer: {selector: app=quick}
- at: 6s
  killContainer: {selector: app=default-probe}
- at: 7s
  killContainer: {selector: app=delayed}
- at: 20s
  killContainer: {selector: app=quick}
- at: 45s
  killContainer: {selector: app=default-probe}
- at: 55s
  killContainer: {selector: app=quick}
