---
# Continued by patches.yaml.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: toy}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyClusterTemplate, name: toy}
    naming: {template: "{{ .cluster.name }}-net-{{ .random }}"}
  controlPlane:
    metadata: {labels: {from: class, team: platform}}
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: ToyControlPlaneTemplate, name: toy}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyMachineTemplate, name: control}
    deletion: {nodeDrainTimeoutSeconds: 90, nodeDeletionTimeoutSeconds: 5}
    readinessGates: [{conditionType: Warm}]
    healthCheck:
      checks:
        unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]
      remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 1}}
  workers:
    machineDeployments:
      - class: general
        metadata: {labels: {from: class}, annotations: {note: class}}
        naming: {template: "{{ .machineDeployment.topologyName }}-of-{{ .cluster.name }}-{{ .random }}"}
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: ToyConfigTemplate, name: worker}
        infrastructure:
          templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyMachineTemplate, name: worker}
        failureDomain: a
        minReadySeconds: 5
        deletion: {order: Oldest, nodeVolumeDetachTimeoutSeconds: 3600}
        rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}}
        healthCheck:
          checks: {nodeStartupTimeoutSeconds: 120}
          remediation: {maxInFlight: 2, triggerIf: {unhealthyInRange: "[1-2]"}}
    machinePools:
      - class: elastic
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: ToyConfigTemplate, name: worker}
        infrastructure:
          templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyMachinePoolTemplate, name: pool}
        failureDomains: [a, b]
        minReadySeconds: 7
