# A web shop with a database. Every action runs the one list of steps in deploy.yaml.
schemaVersion: 1.0.1
name: shop
version: 0.1.0
description: A small web shop
registry: localhost:5000

mixins:
  - kubernetes:
      clientVersion: v1.31.4 # On a newer cluster, the first step downloads a kubectl that fits.

# `porter publish` copies these, and the pods then pull the copies. `kubernetes images` prints this block.
images:
  busybox: {repository: busybox, tag: "1.37"}
  postgres: {repository: postgres, tag: "17"}

credentials:
  - name: kubeconfig
    path: /home/nonroot/.kube/config

parameters:
  - name: namespace
    type: string
    default: shop
  - name: environment
    description: Which file of values/ to use
    type: string
    enum: [staging, production]
    default: staging
  - name: greeting
    description: The title of the shop's page
    type: string
    default: Welcome

outputs:
  - name: address
    description: The shop's address inside the cluster
    type: string
    applyTo: [install, upgrade]
  - name: database-password
    type: string
    sensitive: true
    applyTo: [install, upgrade]

install:
  - kubernetes: {description: Install the shop, include: deploy.yaml}

upgrade:
  - kubernetes: {description: Upgrade the shop, include: deploy.yaml}

dry-run: # In an action of this name, steps write nothing.
  - kubernetes: {description: Plan an upgrade, include: deploy.yaml}

status:
  - kubernetes: {description: Check the shop, include: deploy.yaml, status: true}

uninstall:
  - kubernetes: {description: Remove the shop, include: deploy.yaml}
