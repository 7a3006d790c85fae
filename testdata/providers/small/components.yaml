# A provider in miniature. The tests fill in the words between at signs.
apiVersion: v1
kind: Namespace
metadata: {name: @name@-system}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: @plural@.@group@
  labels: {cluster.x-k8s.io/@contract@: @contract@}
spec:
  group: @group@
  names: {kind: @kind@, plural: @plural@}
  scope: Namespaced
  versions:
    - name: @contract@
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: @name@-aggregate}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {aggregate-to: @name@}}]}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: @name@-manager, labels: {aggregate-to: @name@}}
rules: [{apiGroups: [@group@], resources: [@plural@], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: @name@-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: @name@-aggregate}
subjects: [{kind: ServiceAccount, name: default, namespace: @name@-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: @name@-manager, namespace: @name@-system}
spec:
  replicas: 1
  selector: {matchLabels: {app: @name@}}
  template:
    metadata: {labels: {app: @name@}}
    spec:
      containers:
        - name: manager
          image: example.com/@name@:@version@
          args:
            - --feature-gates=Foo=${EXP_FOO:=false},Bar=${EXP_BAR:=true}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: @name@, namespace: @name@-system}
spec: {selfSigned: {}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: @name@
  annotations: {cert-manager.io/inject-ca-from: @name@-system/hook}
webhooks:
  - name: @name@.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {caBundle: Cg==, service: {name: hook, namespace: @name@-system}}
