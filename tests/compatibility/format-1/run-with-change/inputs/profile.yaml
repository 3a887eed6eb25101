format: 1
behaviors:
- workload: default/Deployment/web
  readyAfter: 15s..25s
  stopAfter: 2s
  capacity: 300.0
  cpuPerRequest: 1m
- selector: queue=batch
  container: main
  image: example.com/batch:1
  unhealthyAfter: never
  exitAfter: 2m
  exitCode: 1
  needs:
  - web
- namespace: sandbox
  pullTime: 5s
  postStartTime: 1s
  preStopTime: 1s
  readinessGateAfter: 3s
  memory: 512Mi
  memoryAfter: 1m
settings:
  nodeMonitorGracePeriod: 40s
  nodeEvictionRate: 0.5
  podStartLatency: 1s..2s
owners:
  Rollout: Deployment
nodeGroups:
- selector: pool=general
  min: 3
  max: 5
  bootTime: 1m
  replaceAfter: 5m
gateRules:
- gate: example.com/quota
  selector: queue=batch
  quota:
    cpu: '16'
  namespace: default
  groupBy: app
  groupSize: 3
assumeNone:
- PodDisruptionBudget
ignore:
- namespace: sandbox
  finding: short
  reason: not production
