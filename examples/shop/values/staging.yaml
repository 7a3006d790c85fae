REPLICAS: 1
DATABASE_RESOURCES:
  requests: {cpu: 100m, memory: 128Mi}
WEB_RESOURCES:
  requests: {cpu: 10m, memory: 16Mi}
