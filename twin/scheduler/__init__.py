"""kube-scheduler: its queues, its plugins and preemption."""
