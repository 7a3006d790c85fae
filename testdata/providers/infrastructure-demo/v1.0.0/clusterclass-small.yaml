apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: small
  annotations:
    example.com/region: ${DEMO_REGION}
