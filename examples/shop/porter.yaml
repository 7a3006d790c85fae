# A small web shop: parameters, credentials, an output that reaches a later step, pruning and a dry run.
schemaVersion: 1.0.1
name: shop
version: 0.1.0
description: A small web shop
registry: localhost:5000

mixins:
  - kubernetes:
      clientVersion: v1.31.4 # On a newer cluster, the first step downloads a kubectl that fits.

credentials:
  - name: kubeconfig
    path: /home/nonroot/.kube/config
  - name: api-key
    description: The key for the payment service
    env: API_KEY

parameters:
  - name: namespace
    description: The namespace that the bundle creates, and deletes on uninstall
    type: string
    default: shop
  - name: replicas
    type: integer
    default: 2
  - name: greeting
    type: string
    default: Welcome
  - name: wait-for
    description: Make it empty to go on without waiting for pods
    type: string
    enum: [ready, ""]
    default: ready

outputs:
  - name: address
    description: The shop's address inside the cluster
    type: string
    applyTo: [install, upgrade]

install:
  - kubernetes:
      description: Reserve an address
      namespace: ${ bundle.parameters.namespace }
      manifests: [manifests/base]
      variables:
        NAMESPACE: ${ bundle.parameters.namespace }
      outputs:
        - {name: address, resourceType: service, resourceName: web, jsonPath: "{.spec.clusterIP}"}
  - kubernetes:
      description: Start the shop and check it
      namespace: ${ bundle.parameters.namespace }
      manifests: [manifests/app, manifests/first-run]
      applySet: shop
      variables:
        ADDRESS: "${ bundle.outputs.address }"
        API_KEY: "${ bundle.credentials.api-key }"
        GREETING: "${ bundle.parameters.greeting }"
        REPLICAS: ${ bundle.parameters.replicas }
      waitFor: ${ bundle.parameters.wait-for }

upgrade:
  - kubernetes:
      description: Keep the address
      namespace: ${ bundle.parameters.namespace }
      manifests: [manifests/base]
      variables:
        NAMESPACE: ${ bundle.parameters.namespace }
      outputs:
        - {name: address, resourceType: service, resourceName: web, jsonPath: "{.spec.clusterIP}"}
  - kubernetes:
      description: Update the shop
      namespace: ${ bundle.parameters.namespace }
      manifests: [manifests/app] # `first-run` is no longer listed, so the set removes its Job.
      applySet: shop
      variables:
        ADDRESS: "${ bundle.outputs.address }"
        API_KEY: "${ bundle.credentials.api-key }"
        GREETING: "${ bundle.parameters.greeting }"
        REPLICAS: ${ bundle.parameters.replicas }
      waitFor: ${ bundle.parameters.wait-for }

# The steps of `upgrade`. In an action of this name they write nothing.
dry-run:
  - kubernetes:
      description: Plan the address
      namespace: ${ bundle.parameters.namespace }
      manifests: [manifests/base]
      variables:
        NAMESPACE: ${ bundle.parameters.namespace }
      outputs:
        - {name: address, resourceType: service, resourceName: web, jsonPath: "{.spec.clusterIP}"}
  - kubernetes:
      description: Plan the shop
      namespace: ${ bundle.parameters.namespace }
      manifests: [manifests/app]
      applySet: shop
      variables:
        ADDRESS: "${ bundle.outputs.address }"
        API_KEY: "${ bundle.credentials.api-key }"
        GREETING: "${ bundle.parameters.greeting }"
        REPLICAS: ${ bundle.parameters.replicas }

uninstall:
  - kubernetes:
      description: Remove the shop
      namespace: ${ bundle.parameters.namespace }
      applySet: shop
  - kubernetes:
      description: Remove its address and namespace
      namespace: ${ bundle.parameters.namespace }
      manifests: [manifests/base]
      variables:
        NAMESPACE: ${ bundle.parameters.namespace }
