"""What clusters add to Kubernetes: node autoscalers, operators and scheduling gate controllers."""
