- kubernetes:
    description: The shop
    namespace: ${ bundle.parameters.namespace }
    createNamespace: true
    manifests: [manifests/]
    recursive: true
    variablesFrom: ["values/${ bundle.parameters.environment }.yaml"]
    variables:
      GREETING: ${ bundle.parameters.greeting }
      NAMESPACE: ${ bundle.parameters.namespace }
    restartOnChange: true
    applySet: shop
    waitFor: ready
    outputs:
      - {name: address, resourceType: service, resourceName: web, jsonPath: "{.spec.clusterIP}"}
      - name: database-password
        resourceType: secret
        resourceName: database
        jsonPath: "{.data.password}"
        base64Decode: true
