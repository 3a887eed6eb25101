# Fitted by `twin calibrate` to 2 runs.
format: 1
behaviors:
- workload: default/Deployment/web
  readyAfter: 20.2s..20.3s
  stopAfter: 0s
settings:
  controllerLatency: 0.03s..0.05s
