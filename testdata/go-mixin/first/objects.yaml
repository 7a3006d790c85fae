# Objects on which a careless applier and kubectl disagree. `second` changes each of them.
apiVersion: v1
kind: Secret
metadata: {name: keys, labels: {app: web}}
stringData: {kept: "a<b>&é", changed: one}
data: {encoded: aGk=, also-dropped: aGk=}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  creationTimestamp: null
  labels: {app: web, unset: null}
  annotations: {empty: null, dropped: "0644"}
data: {"on": "yes", script: "echo ${HOME} $(id)\n", dropped: x}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: &labels {app: web}}
spec:
  replicas: 2
  strategy: {}
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels, creationTimestamp: null}
    spec:
      automountServiceAccountToken: no
      nodeSelector: null
      tolerations: []
      containers:
        - name: web
          image: web:1
          args: [--a, --b]
          env: [{name: A, value: "1"}, {name: B, value: ""}, {name: C, value: "3"}]
          ports: [{containerPort: 80}, {containerPort: 443}]
          resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 1000m, memory: 2e9}}
        - {name: sidecar, image: sidecar:1}
      volumes: [{name: keys, secret: {secretName: keys, defaultMode: 0440}}]
status: {}
---
apiVersion: v1
kind: Service
metadata: {name: web, labels: {app: web}}
spec:
  clusterIP: None
  ports: [{name: http, port: 80}, {name: https, port: 443, targetPort: tls}]
