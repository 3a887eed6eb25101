"""What clusters add to Kubernetes: node autoscalers, operators and controllers of gates."""
