"""A small cluster, in a file of plain manifests."""

import pytest

SHOP = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web}]
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app: web}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
"""
NODE = """---
apiVersion: v1
kind: Node
metadata: {{name: {0}, labels: {{kubernetes.io/hostname: {0}}}}}
status: {{allocatable: {{cpu: 4, memory: 8Gi, pods: 110}}}}
"""


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Three replicas on three nodes, of which a PDB needs two."""
    path = tmp_path_factory.mktemp("shop") / "cluster.yaml"
    path.write_text(SHOP + "".join(map(NODE.format, ("a1", "b1", "c1"))))
    return path
