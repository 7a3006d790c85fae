REPLICAS: 3
DATABASE_RESOURCES:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 1Gi}
WEB_RESOURCES:
  requests: {cpu: 50m, memory: 32Mi}
  limits: {memory: 64Mi}
