name: autoscaler-quota
description: Traffic makes the autoscaler ask for eight pods, and the quota admits six
behaviors:
- {selector: app=web, cpuPerRequest: 5m}
traffic:
- {service: web, rate: 400}  # 2 CPUs, at a target of 250m a pod
expect:
- {workload: Deployment/web, finding: short}
