# Turns a cluster into a Cluster API management cluster for AWS.
schemaVersion: 1.0.1
name: management-cluster
version: 0.1.0
description: Cluster API with the kubeadm and AWS providers
registry: localhost:5000

mixins:
  - kubernetes

credentials:
  - name: kubeconfig
    path: /home/nonroot/.kube/config
  - name: aws
    description: What `clusterawsadm bootstrap credentials encode-as-profile` prints
    env: AWS_B64ENCODED_CREDENTIALS # The AWS provider's variable of this name takes it from the environment.
    applyTo: [install, upgrade, dry-run]

parameters:
  - name: cluster-api-version
    type: string
    default: v1.13.2
  - name: aws-version
    type: string
    default: v2.11.1
  - name: repository
    description: What `kubernetes vendor` wrote. Empty, releases come from GitHub
    type: string
    default: ""
  - name: registry
    description: A registry that mirrors the images. Empty, they come from their own
    type: string
    default: ""

outputs:
  - name: providers
    description: What is installed, and what it could be upgraded to
    type: string
    applyTo: [install, upgrade, status]

install:
  - kubernetes:
      description: Install Cluster API
      providers:
        - "cluster-api:${ bundle.parameters.cluster-api-version }"
        - "bootstrap-kubeadm:${ bundle.parameters.cluster-api-version }"
        - "control-plane-kubeadm:${ bundle.parameters.cluster-api-version }"
        - "infrastructure-aws:${ bundle.parameters.aws-version }"
      variables:
        CLUSTER_TOPOLOGY: "true" # Stays in force through upgrades.
      repository: "${ bundle.parameters.repository }"
      images:
        all: {repository: "${ bundle.parameters.registry }"}
      outputs:
        - {name: providers, report: providers}

upgrade:
  - kubernetes:
      description: Upgrade Cluster API
      providers:
        - "cluster-api:${ bundle.parameters.cluster-api-version }"
        - "bootstrap-kubeadm:${ bundle.parameters.cluster-api-version }"
        - "control-plane-kubeadm:${ bundle.parameters.cluster-api-version }"
        - "infrastructure-aws:${ bundle.parameters.aws-version }"
      repository: "${ bundle.parameters.repository }"
      images:
        all: {repository: "${ bundle.parameters.registry }"}
      outputs:
        - {name: providers, report: providers}

dry-run:
  - kubernetes:
      description: Show what an upgrade would change
      providers:
        - "cluster-api:${ bundle.parameters.cluster-api-version }"
        - "bootstrap-kubeadm:${ bundle.parameters.cluster-api-version }"
        - "control-plane-kubeadm:${ bundle.parameters.cluster-api-version }"
        - "infrastructure-aws:${ bundle.parameters.aws-version }"
      repository: "${ bundle.parameters.repository }"
      images:
        all: {repository: "${ bundle.parameters.registry }"}

status:
  - kubernetes:
      description: List the providers
      repository: "${ bundle.parameters.repository }"
      outputs:
        - {name: providers, report: providers}

uninstall:
  - kubernetes:
      description: Remove Cluster API, unless Clusters still need it
      providers: [cluster-api, bootstrap-kubeadm, control-plane-kubeadm, infrastructure-aws]
      deleteCRDs: true
      deleteNamespaces: true

customActions:
  status:
    description: List the providers and their newer versions
    modifies: false
