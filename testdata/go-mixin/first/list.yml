apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: retired, labels: {app: web}}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: unselected, labels: {app: other}}
    data: {version: "1"}
