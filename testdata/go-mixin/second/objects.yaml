apiVersion: v1
kind: Secret
metadata: {name: keys, labels: {app: web}}
stringData: {kept: "a<b>&é", changed: two}
data: {encoded: aGk=}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {app: web, unset: now}}
data: {"on": "no", script: null}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unselected, labels: {app: other}}
data: {version: "2"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: added, labels: {app: web}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: &labels {app: web}}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: web
          image: web:2
          args: [--b]
          env: [{name: C, value: "3"}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{containerPort: 443}]
          resources: {requests: {cpu: 500m, memory: 1Gi}}
      volumes: [{name: keys, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: web, labels: {app: web}}
spec:
  clusterIP: None
  ports: [{name: https, port: 443, targetPort: 8443}]
---
apiVersion: swap.example.com/v1
kind: Widget
metadata: {name: widget, labels: {app: web}}
spec: {ratio: 1.5, large: 9007199254740993, nothing: null, list: [x], map: {kept: 1, added: 1e3}}
