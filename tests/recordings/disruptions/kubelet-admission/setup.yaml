zones: ['a:1']
stages:
- objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: resident
      labels: {app: resident}
    spec:
      containers:
      - name: main
        image: lab.local/busybox:1
        resources:
          requests: {cpu: 1500m, memory: 64Mi}
        readinessProbe:
          httpGet: {path: /, port: 8080}
          periodSeconds: 1
        ports:
        - {containerPort: 8080, hostPort: 8080}
