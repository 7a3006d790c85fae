  # The rest of class.yaml and of class-v1beta1.yaml.
  variables:
    - name: region
      required: true
      schema:
        openAPIV3Schema:
          type: string
          maxLength: 20
          x-kubernetes-validations: [{rule: self == oldSelf, message: a cluster cannot move}]
    - name: size
      required: true
      schema: {openAPIV3Schema: {type: string, enum: [small, medium, large], default: small}}
    - name: proxy
      required: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            hosts: {type: array, items: {type: string}}
            port: {type: integer, default: 3128}
          x-kubernetes-validations: [{rule: self.port != 22, message: port 22 is taken}]
  patches:
    - name: region
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: ToyClusterTemplate
            matchResources: {infrastructureCluster: true}
          jsonPatches:
            - {op: add, path: /spec/template/spec/region, valueFrom: {variable: region}}
            - {op: add, path: /spec/template/spec/pods, valueFrom: {variable: builtin.cluster.network.pods}}
            - {op: add, path: /spec/template/metadata/labels/patched, value: "yes"}
    - name: machines
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: ToyMachineTemplate
            matchResources: {controlPlane: true, machineDeploymentClass: {names: ["gen*"]}}
          jsonPatches:
            - {op: add, path: /spec/template/spec/size, valueFrom: {variable: size}}
            - op: add
              path: /spec/template/spec/image
              valueFrom:
                template: 'node-{{ (.builtin.controlPlane | default .builtin.machineDeployment).version | trimPrefix "v" }}'
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: ToyMachinePoolTemplate
            matchResources: {machinePoolClass: {names: ["*"]}}
          jsonPatches:
            - {op: add, path: /spec/template/spec/facts, valueFrom: {template: "{{ toJson .builtin.machinePool }}"}}
    - name: control-plane
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: ToyControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - {op: add, path: /spec/template/spec/flags/0, value: first}
            - {op: add, path: /spec/template/spec/replicas, value: 99}
            - {op: add, path: /spec/template/metadata/labels/cluster.x-k8s.io~1cluster-name, value: other}
    - name: proxy
      enabledIf: "{{ if .proxy }}true{{ end }}"
      definitions:
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: ToyConfigTemplate
            matchResources: {machineDeploymentClass: {names: [general]}}
          jsonPatches:
            - {op: remove, path: /spec/template/spec/debug}
            - {op: add, path: /spec/template/spec/fallback, valueFrom: {variable: "proxy.hosts[1]"}}
            - op: replace
              path: /spec/template/spec/commands
              valueFrom:
                template: |
                  {{- range .proxy.hosts }}
                  - {{ printf "proxy %s:%v" . $.proxy.port | quote }}
                  {{- end }}
                  - on
                  - 0644
