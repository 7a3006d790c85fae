---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: ToyClusterTemplate
metadata: {name: toy, labels: {left: behind}}
spec:
  template:
    metadata: {labels: {tier: network}}
    spec: {firewall: open}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: ToyControlPlaneTemplate
metadata: {name: toy}
spec:
  template:
    metadata: {labels: {from: template, tier: control}, annotations: {note: template}}
    spec:
      flags: [audit]
      machineTemplate: {metadata: {labels: {from: machine-template, disk: fast}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: ToyMachineTemplate
metadata: {name: control}
spec: {template: {spec: {disk: 40}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: ToyMachineTemplate
metadata: {name: worker, labels: {billing: shop}, annotations: {note: worker}}
spec: {template: {metadata: {labels: {inner: kept}}, spec: {disk: 20}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: ToyMachinePoolTemplate
metadata: {name: pool}
spec: {template: {metadata: {labels: {inner: lifted}}, spec: {spot: true}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: ToyConfigTemplate
metadata: {name: worker}
spec: {template: {spec: {commands: [join], debug: true}}}
