"""What happens inside nodes: power and network, the kubelet, its pods and their containers."""
