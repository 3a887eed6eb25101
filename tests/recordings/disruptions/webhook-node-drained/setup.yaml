zones: ['a:1', 'b:1']
stages:
- shell: |
    openssl req -x509 -newkey rsa:2048 -nodes -keyout hook.key -out hook.crt -subj /CN=hook \
      -addext subjectAltName=DNS:hook.default.svc 2>/dev/null
    kubectl create secret tls hook --cert hook.crt --key hook.key
  placeOn: [a1]
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: hook}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: hook}
      template:
        metadata:
          labels: {app: hook}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8443, scheme: HTTPS}
              periodSeconds: 1
            command:
            - sh
            - -c
            - trap "exit 0" TERM; (sleep 15; /usr/bin/python3 -c "$0") & wait
            - |
              import http.server, json, ssl
              class Hook(http.server.BaseHTTPRequestHandler):
                  def do_GET(self, body=b""):
                      self.send_response(200)
                      self.send_header("Content-Type", "application/json")
                      self.send_header("Content-Length", len(body))
                      self.end_headers()
                      self.wfile.write(body)
                  def do_POST(self):
                      review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                      review["response"] = {"uid": review.pop("request")["uid"], "allowed": True}
                      self.do_GET(json.dumps(review).encode())
              tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
              tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
              server = http.server.ThreadingHTTPServer(("", 8443), Hook)
              server.socket = tls.wrap_socket(server.socket, server_side=True)
              server.serve_forever()
            volumeMounts:
            - {name: tls, mountPath: /tls}
            - {name: usr, mountPath: /usr, readOnly: true}
            - {name: usr, mountPath: /lib, readOnly: true, subPath: lib}
            - {name: usr, mountPath: /lib64, readOnly: true, subPath: lib64}
          volumes:
          - name: tls
            secret: {secretName: hook}
          - name: usr
            hostPath: {path: /usr}
  - apiVersion: v1
    kind: Service
    metadata: {name: hook}
    spec:
      selector: {app: hook}
      ports:
      - {port: 443, targetPort: 8443}
- placeOn: [b1]
  objects:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: hook}
    webhooks:
    - name: hook.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      failurePolicy: Fail
      timeoutSeconds: 2
      clientConfig:
        service: {namespace: default, name: hook}
      objectSelector:
        matchLabels: {app: late}
      rules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: late}
    spec:
      replicas: 0
      selector:
        matchLabels: {app: late}
      template:
        metadata:
          labels: {app: late}
        spec:
          containers:
          - name: main
            image: lab.local/busybox:1
            resources:
              requests: {cpu: 100m, memory: 64Mi}
            readinessProbe:
              httpGet: {path: /, port: 8080}
              periodSeconds: 1
- shell: |
    kubectl patch validatingwebhookconfiguration hook --patch \
      "webhooks: [{name: hook.example.com, clientConfig: {caBundle: $(base64 -w0 hook.crt)}}]"
