format: 1
behaviors:
- {workload: default/Deployment/web, readyAfter: 15s..25s, stopAfter: 2s, capacity: 300, cpuPerRequest: 1m}
- {selector: queue=batch, container: main, image: example.com/batch:1, exitAfter: 2m, exitCode: 1, unhealthyAfter: never, needs: [web]}
- {namespace: sandbox, pullTime: 5s, postStartTime: 1s, preStopTime: 1s, readinessGateAfter: 3s, memory: 512Mi, memoryAfter: 1m}
settings: {nodeMonitorGracePeriod: 40s, --node-eviction-rate: 0.5, podStartLatency: 1s..2s}
owners: {Rollout: Deployment}
nodeGroups: [{selector: pool=general, min: 3, max: 5, bootTime: 60s, replaceAfter: 5m}]
gateRules: [{gate: example.com/quota, selector: queue=batch, namespace: default, quota: {cpu: 16}, groupBy: app, groupSize: 3}]
assumeNone: [pdb]
ignore: [{namespace: sandbox, finding: short, reason: not production}]
