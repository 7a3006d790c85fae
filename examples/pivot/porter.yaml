schemaVersion: 1.0.1
name: pivot
version: 0.1.0
description: A Cluster API cluster on AWS that manages itself
registry: localhost:5000

required: [docker] # For kind.
mixins:
  - kubernetes: {localCluster: true}

credentials:
  - {name: aws, env: AWS_B64ENCODED_CREDENTIALS}
  - {name: kubeconfig, path: /home/nonroot/.kube/config, required: false}
parameters:
  - {name: version, type: string, default: v1.34.3}
  - {name: workers, type: integer, default: 2}
  - {name: region, type: string, default: eu-west-1, env: AWS_REGION}
  - {name: ssh-key, type: string, default: default, env: AWS_SSH_KEY_NAME}
  - name: network-plugin
    type: string
    default: https://raw.githubusercontent.com/projectcalico/calico/v3.30.3/manifests/calico.yaml
state: # The only way to the cluster.
  - {name: kubeconfig-file, path: /cnab/app/prod.conf}
outputs:
  - {name: kubeconfig, type: file, path: /cnab/app/prod.conf, sensitive: true, applyTo: [install, upgrade]}

install:
  - kubernetes: {description: Create the cluster, include: cluster.yaml}
upgrade:
  - kubernetes: {description: Change the cluster, include: cluster.yaml}
dry-run:
  - kubernetes: {description: Plan the cluster, include: cluster.yaml}
status:
  - kubernetes: {description: Check the cluster, include: cluster.yaml, status: true}
uninstall:
  - kubernetes: {description: Delete the cluster, include: cluster.yaml}
