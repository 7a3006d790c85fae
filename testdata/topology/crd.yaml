---
# Filled in from a line of kinds.txt. It takes any field.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: PLURAL.GROUP
  labels: {cluster.x-k8s.io/v1beta2: v1beta2}
spec:
  group: GROUP
  names: {kind: KIND, plural: PLURAL}
  scope: SCOPE
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
