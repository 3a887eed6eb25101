# Rehearses the cluster that it runs in, every night. A Job that fails is a regression.
# Set the image to one of yours that has `pip install`ed k8s-twin, then:
#   kubectl apply -f examples/rbac/read.yaml -f examples/nightly/cronjob.yaml
#   kubectl create configmap scenarios -n k8s-twin --from-file=examples/nightly/scenarios
apiVersion: v1
kind: Namespace
metadata:
  name: k8s-twin
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: nightly, namespace: k8s-twin}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: twin-nightly}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: twin-read}
subjects:
- {kind: ServiceAccount, name: nightly, namespace: k8s-twin}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: nightly, namespace: k8s-twin}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: k8s-twin}
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 3600
      template:
        spec:
          serviceAccountName: nightly
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
          - name: twin
            image: registry.example/k8s-twin:0.1.0
            command: [twin, regress, audit, /scenarios, --baseline, /data/baseline, --out, /data/report]
            resources:
              requests: {cpu: "1", memory: 1Gi}
              limits: {memory: 4Gi}
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
            volumeMounts:
            - {name: scenarios, mountPath: /scenarios, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
          volumes:
          - name: scenarios
            configMap: {name: scenarios}
          - name: data
            persistentVolumeClaim: {claimName: nightly}
          - name: tmp
            emptyDir: {}
