---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: prod, labels: {stage: live}}
spec:
  clusterNetwork: {pods: {cidrBlocks: [10.1.0.0/16]}, serviceDomain: cluster.local}
  topology:
    classRef: {name: toy}
    version: v1.33.1
    variables:
      - {name: region, value: north}
      - {name: proxy, value: {hosts: [one, two]}}
    controlPlane:
      replicas: 3
      metadata: {labels: {from: cluster}}
      deletion: {nodeDrainTimeoutSeconds: 30}
    workers:
      machineDeployments:
        - name: web
          class: general
          replicas: 5
        - name: db
          class: general
          replicas: 2
          failureDomain: b
          metadata: {labels: {from: cluster}}
          healthCheck: {checks: {nodeStartupTimeoutSeconds: 45}}
          variables: {overrides: [{name: size, value: large}]}
      machinePools:
        - {name: batch, class: elastic, replicas: 4}
