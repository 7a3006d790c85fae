---
# class.yaml in the older API. Continued by patches.yaml.
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata: {name: toy}
spec:
  infrastructure:
    ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyClusterTemplate, name: toy}
  infrastructureNamingStrategy: {template: "{{ .cluster.name }}-net-{{ .random }}"}
  controlPlane:
    metadata: {labels: {from: class, team: platform}}
    ref: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: ToyControlPlaneTemplate, name: toy}
    machineInfrastructure:
      ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyMachineTemplate, name: control}
    nodeDrainTimeout: 1m30s
    nodeDeletionTimeout: 5s
    readinessGates: [{conditionType: Warm}]
    machineHealthCheck:
      unhealthyConditions: [{type: Ready, status: Unknown, timeout: 5m}]
      maxUnhealthy: 1
  workers:
    machineDeployments:
      - class: general
        namingStrategy: {template: "{{ .machineDeployment.topologyName }}-of-{{ .cluster.name }}-{{ .random }}"}
        template:
          metadata: {labels: {from: class}, annotations: {note: class}}
          bootstrap:
            ref: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: ToyConfigTemplate, name: worker}
          infrastructure:
            ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyMachineTemplate, name: worker}
        failureDomain: a
        minReadySeconds: 5
        nodeVolumeDetachTimeout: 1h
        strategy:
          type: RollingUpdate
          rollingUpdate: {maxSurge: 2, maxUnavailable: 0, deletePolicy: Oldest}
          remediation: {maxInFlight: 2}
        machineHealthCheck: {nodeStartupTimeout: 2m, unhealthyRange: "[1-2]"}
    machinePools:
      - class: elastic
        template:
          bootstrap:
            ref: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: ToyConfigTemplate, name: worker}
          infrastructure:
            ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyMachinePoolTemplate, name: pool}
        failureDomains: [a, b]
        minReadySeconds: 7
