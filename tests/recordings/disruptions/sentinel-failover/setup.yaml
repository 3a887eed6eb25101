zones: ['a:1', 'b:1', 'c:1']
programs: [coredns, redis-server, redis-cli]
stages:
- placeOn: [c1]
  shell: |
    kubectl create serviceaccount coredns -n kube-system
    kubectl create clusterrole coredns --verb=list,watch \
      --resource=namespaces,services,endpoints,endpointslices.discovery.k8s.io
    kubectl create clusterrolebinding coredns --clusterrole=coredns --serviceaccount=kube-system:coredns
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: coredns, namespace: kube-system}
    spec:
      replicas: 1
      selector:
        matchLabels: {k8s-app: kube-dns}
      template:
        metadata:
          labels: {k8s-app: kube-dns}
        spec:
          serviceAccountName: coredns
          dnsPolicy: Default
          containers:
          - name: coredns
            image: lab.local/coredns:1
            command:
            - sh
            - -c
            - |
              printf '.:53 {\n ready\n kubernetes cluster.local\n}\n' >/Corefile
              exec coredns -conf /Corefile
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /ready, port: 8181}
              periodSeconds: 1
  - apiVersion: v1
    kind: Service
    metadata: {name: kube-dns, namespace: kube-system}
    spec:
      clusterIP: 10.96.0.10
      selector: {k8s-app: kube-dns}
      ports:
      - {port: 53, protocol: UDP}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: web}
      template:
        metadata:
          labels: {app: web}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            env:
            - {name: SENTINELS, value: 'redis:26379'}
            command:
            - sh
            - -c
            - |
              mv /www/index.html /www/ok
              mkdir /www/cgi-bin
              cat >/www/cgi-bin/index.cgi <<'END'
              #!/bin/sh
              name=${SENTINELS%:*}.default.svc.cluster.local
              for sentinel in $(nslookup -type=a $name | awk '/^Address: / {print $2}'); do
                primary=$(redis-cli -t 0.2 -h $sentinel -p ${SENTINELS#*:} \
                  sentinel get-master-addr-by-name main | head -1)
                [ -n "$primary" ] && break
              done
              [ "$(redis-cli -t 0.5 -h $primary set key value)" = OK ] || echo "Status: 502 Bad Gateway"
              echo
              END
              chmod +x /www/cgi-bin/index.cgi
              trap 'exit 0' TERM
              httpd -f -p 8080 -h /www & wait
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /ok, port: 8080}
              periodSeconds: 1
  - apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      selector: {app: web}
      ports:
      - {port: 80, targetPort: 8080}
- placeOn: [a1]
  objects:
  - apiVersion: v1
    kind: Service
    metadata: {name: redis}
    spec:
      clusterIP: None
      selector: {app: redis}
      ports:
      - {name: redis, port: 6379}
      - {name: sentinel, port: 26379}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: redis}
    spec:
      replicas: 1
      serviceName: redis
      selector:
        matchLabels: {app: redis}
      template:
        metadata:
          labels: {app: redis}
        spec:
          containers:
          - name: redis
            image: lab.local/redis:1
            command:
            - sh
            - -c
            - |
              first=$(nslookup -type=a redis-0.redis.default.svc.cluster.local | awk '/^Address: / {print $2}')
              [ $HOSTNAME = redis-0 ] || follow="--replicaof $first 6379"
              exec redis-server --protected-mode no --dir /tmp $follow
            ports:
            - {name: redis, containerPort: 6379}
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              tcpSocket: {port: 6379}
              periodSeconds: 1
          - name: sentinel
            image: lab.local/redis:1
            command:
            - sh
            - -c
            - |
              first=$(nslookup -type=a redis-0.redis.default.svc.cluster.local | awk '/^Address: / {print $2}')
              [ $HOSTNAME = redis-0 ] && first=$(hostname -i)
              echo "sentinel monitor main $first 6379 2" >/tmp/sentinel.conf
              exec redis-server /tmp/sentinel.conf --sentinel
            ports:
            - {name: sentinel, containerPort: 26379}
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              tcpSocket: {port: 26379}
              periodSeconds: 1
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - labelSelector:
                  matchLabels: {app: redis}
                topologyKey: kubernetes.io/hostname
- placeOn: [b1]
  shell: kubectl scale statefulset/redis --replicas=2
- placeOn: [c1]
  shell: kubectl scale statefulset/redis --replicas=3
# A sentinel learns of the replicas and of its peers within 10 s.
- shell: |
    sleep 15
    for pod in redis-0 redis-1 redis-2; do
      kubectl exec $pod -c sentinel -- redis-cli -p 26379 info sentinel | grep slaves=2,sentinels=3
    done
