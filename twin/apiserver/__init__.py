"""kube-apiserver: it admits, stores and records each write to pods and nodes."""
