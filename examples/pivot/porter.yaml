# A cluster on AWS that manages itself, with an application on it. README.md tells how to run it.
schemaVersion: 1.0.1
name: pivot
version: 0.1.0
description: A self-managed Cluster API cluster with an application
registry: localhost:5000
dockerfile: template.Dockerfile

required:
  - docker # For kind.

mixins:
  - exec
  - kubernetes

credentials:
  - name: kubeconfig
    description: The bootstrap cluster. Without it, the bundle makes one with kind
    path: /cnab/app/given.conf
    required: false
    applyTo: [install, uninstall]
  - name: aws
    description: What `clusterawsadm bootstrap credentials encode-as-profile` prints
    env: AWS_B64ENCODED_CREDENTIALS

# Templates read their variables from the environment, where `env` puts a parameter.
parameters:
  - {name: cluster, type: string, default: prod}
  - {name: version, type: string, default: v1.34.3}
  - {name: control-plane-machines, type: integer, default: 3}
  - {name: workers, type: integer, default: 2}
  - {name: region, type: string, default: eu-west-1, env: AWS_REGION}
  - {name: ssh-key, type: string, default: default, env: AWS_SSH_KEY_NAME}
  - {name: control-plane-type, type: string, default: t3.large, env: AWS_CONTROL_PLANE_MACHINE_TYPE}
  - {name: worker-type, type: string, default: t3.large, env: AWS_NODE_MACHINE_TYPE}
  - name: network-plugin
    type: string
    default: https://raw.githubusercontent.com/projectcalico/calico/v3.30.3/manifests/calico.yaml
  - name: if-unreachable
    description: Make it `skip` to finish an uninstall that has already moved the cluster out
    type: string
    enum: [fail, skip]
    default: fail
    applyTo: [uninstall]

# Once the cluster manages itself, this file is the only way to it.
state:
  - name: workload-kubeconfig
    path: /cnab/app/workload.conf

outputs:
  - name: kubeconfig
    type: string
    sensitive: true
    applyTo: [install, upgrade]

install:
  - exec:
      description: Find or make the bootstrap cluster
      command: ./bootstrap.sh
      arguments: [up]
  - kubernetes:
      description: Create the cluster
      kubeConfig: /cnab/app/bootstrap.conf
      namespace: clusters
      providers: # As in bootstrap-providers.yaml.
        - cluster-api:v1.13.2
        - bootstrap-kubeadm:v1.13.2
        - control-plane-kubeadm:v1.13.2
        - infrastructure-aws:v2.11.1
      clusters:
        - name: ${ bundle.parameters.cluster }
          kubernetesVersion: ${ bundle.parameters.version }
          controlPlaneMachineCount: ${ bundle.parameters.control-plane-machines }
          workerMachineCount: ${ bundle.parameters.workers }
      outputs:
        - name: kubeconfig
          kubeConfigOf: ${ bundle.parameters.cluster }
          path: /cnab/app/workload.conf
  - kubernetes:
      description: Give it a network plugin
      kubeConfig: /cnab/app/workload.conf
      manifests: ["${ bundle.parameters.network-plugin }"]
  - kubernetes:
      description: Give it the same providers
      kubeConfig: /cnab/app/workload.conf
      providers:
        - cluster-api:v1.13.2
        - bootstrap-kubeadm:v1.13.2
        - control-plane-kubeadm:v1.13.2
        - infrastructure-aws:v2.11.1
      timeout: 30m # Their pods wait for the first worker.
  - kubernetes:
      description: Let it manage itself
      kubeConfig: /cnab/app/bootstrap.conf
      namespace: clusters
      move:
        to: {kubeConfig: /cnab/app/workload.conf}
        clusters: ["${ bundle.parameters.cluster }"]
  - kubernetes:
      description: Run the application
      kubeConfig: /cnab/app/workload.conf
      namespace: default
      manifests: [manifests]
      applySet: web
      waitFor: ready
  - exec:
      description: Remove the bootstrap cluster, if the bundle made it
      command: ./bootstrap.sh
      arguments: [down]

upgrade:
  - kubernetes:
      description: Upgrade the providers and the cluster
      kubeConfig: /cnab/app/workload.conf
      namespace: clusters
      providers:
        - cluster-api:v1.13.2
        - bootstrap-kubeadm:v1.13.2
        - control-plane-kubeadm:v1.13.2
        - infrastructure-aws:v2.11.1
      clusters:
        - name: ${ bundle.parameters.cluster }
          kubernetesVersion: ${ bundle.parameters.version }
          controlPlaneMachineCount: ${ bundle.parameters.control-plane-machines }
          workerMachineCount: ${ bundle.parameters.workers }
      waitFor: ready
      timeout: 2h
      outputs:
        - name: kubeconfig
          kubeConfigOf: ${ bundle.parameters.cluster }
          path: /cnab/app/workload.conf
  - kubernetes:
      description: Give it a network plugin
      kubeConfig: /cnab/app/workload.conf
      manifests: ["${ bundle.parameters.network-plugin }"]
  - kubernetes:
      description: Run the application
      kubeConfig: /cnab/app/workload.conf
      namespace: default
      manifests: [manifests]
      applySet: web
      waitFor: ready

# What `upgrade` would change. Before an install there is no cluster to ask, so the plan is an approximation.
dry-run:
  - kubernetes:
      description: Plan the providers and the cluster
      kubeConfig: /cnab/app/workload.conf
      namespace: clusters
      providers:
        - cluster-api:v1.13.2
        - bootstrap-kubeadm:v1.13.2
        - control-plane-kubeadm:v1.13.2
        - infrastructure-aws:v2.11.1
      clusters:
        - name: ${ bundle.parameters.cluster }
          kubernetesVersion: ${ bundle.parameters.version }
          controlPlaneMachineCount: ${ bundle.parameters.control-plane-machines }
          workerMachineCount: ${ bundle.parameters.workers }
  - kubernetes:
      description: Give it a network plugin
      kubeConfig: /cnab/app/workload.conf
      manifests: ["${ bundle.parameters.network-plugin }"]
  - kubernetes:
      description: Run the application
      kubeConfig: /cnab/app/workload.conf
      namespace: default
      manifests: [manifests]
      applySet: web
      waitFor: ready

# A cluster cannot delete itself, so it moves back to a bootstrap cluster first.
uninstall:
  - kubernetes:
      description: Remove the application, and with it its load balancer
      kubeConfig: /cnab/app/workload.conf
      namespace: default
      applySet: web
      ifUnreachable: ${ bundle.parameters.if-unreachable }
  - exec:
      description: Find or make the bootstrap cluster
      command: ./bootstrap.sh
      arguments: [up]
  - exec:
      description: Give it the providers # As a `kubernetes` step of this action, the list would remove them.
      command: /cnab/app/mixins/kubernetes/runtimes/kubernetes-runtime
      arguments: [install, -f, bootstrap-providers.yaml]
  - kubernetes:
      description: Move the cluster out of itself
      kubeConfig: /cnab/app/workload.conf
      namespace: clusters
      move:
        to: {kubeConfig: /cnab/app/bootstrap.conf}
      ifUnreachable: ${ bundle.parameters.if-unreachable }
  - kubernetes:
      description: Delete the cluster
      kubeConfig: /cnab/app/bootstrap.conf
      namespace: clusters
      clusters:
        - name: ${ bundle.parameters.cluster }
  - exec:
      description: Remove the bootstrap cluster, if the bundle made it
      command: ./bootstrap.sh
      arguments: [down]
