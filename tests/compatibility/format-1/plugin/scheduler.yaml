apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: default-scheduler
  plugins:
    score:
      enabled:
      - {name: CpuUsageScore, weight: 5}
  pluginConfig:
  - name: CpuUsageScore
    args: {usageFile: top-nodes.txt}
