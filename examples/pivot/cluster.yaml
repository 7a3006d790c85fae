- kubernetes:
    description: The management cluster
    namespace: clusters
    providers: [cluster-api:v1.13.2, infrastructure-aws:v2.11.1]
    variables: {AWS_CONTROL_PLANE_MACHINE_TYPE: t3.large, AWS_NODE_MACHINE_TYPE: t3.large}
    clusters:
      - name: prod
        kubernetesVersion: ${ bundle.parameters.version }
        controlPlaneMachineCount: 3
        workerMachineCount: ${ bundle.parameters.workers }
        manifests: ["${ bundle.parameters.network-plugin }"]
        selfManaged: {kubeConfig: /cnab/app/prod.conf}
    waitFor: ready
    timeout: 2h
