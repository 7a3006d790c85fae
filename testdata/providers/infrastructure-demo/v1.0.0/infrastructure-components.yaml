# One of each kind of object that refers to the provider's namespace.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: demoidentities.infrastructure.cluster.x-k8s.io
  annotations: {cert-manager.io/inject-ca-from: demo-system/hook}
spec:
  group: infrastructure.cluster.x-k8s.io
  names: {kind: DemoIdentity, plural: demoidentities}
  scope: Cluster
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {name: hook, namespace: demo-system}}
  versions:
    - {name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DemoIdentity
metadata: {name: default}
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: demo-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
  - {kind: ServiceAccount, name: default, namespace: demo-system}
  - {kind: Group, name: demo}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: demo, namespace: demo-system}
spec:
  selector: {matchLabels: {app: demo}}
  template:
    metadata: {labels: {app: demo}}
    spec:
      containers:
        - name: manager
          image: example.com/demo/manager:v1.0.0
          args: [--namespace, "", "--gate=${DEMO_GATE:=false}", "--region=${DEMO_REGION}"]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: hook, namespace: demo-system}
spec:
  dnsNames: [hook.demo-system.svc]
  issuerRef: {name: demo}
  secretName: hook
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: demo
  annotations: {cert-manager.io/inject-ca-from: demo-system/hook}
webhooks:
  - name: demo.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: hook, namespace: demo-system}}
