//! The manifests that the comparison with kubectl draws from.

use crate::support::yaml;
use serde_json::Value;

/// A pod's `template`, for every kind that has one.
const POD: &str = "template: {metadata: {labels: {app: a, <|tier: a,|tier: b,>} <|, annotations: {a: a}|, annotations: {a: b, b: b}>},
    spec: {<|nodeSelector: {a: a},|nodeSelector: {b: b},> <|tolerations: [{key: a, operator: Exists}],|tolerations: [{key: b, value: a}],|tolerations: [{key: b, value: b}],>
      <|volumes: [{name: v, emptyDir: {}}],|volumes: [{name: v, configMap: {name: a}}],|volumes: [{name: w, secret: {secretName: a}}, {name: v, emptyDir: {}}],>
      <|imagePullSecrets: [{name: a}],|imagePullSecrets: [{name: b}, {name: a}],|imagePullSecrets: [],> RESTART
      containers: [{name: main, image: '<a|a:1|a:2|a:latest>', <|args: [a],|args: [a, b],|args: null,> <|tty: false,|tty: true,>
        env: [<|{name: A, value: a},|{name: A, value: b},|{name: A, value: ''},> {name: B, <value: a|value: b|valueFrom: {fieldRef: {fieldPath: spec.nodeName}}>}],
        <|ports: [{containerPort: 80}],|ports: [{containerPort: 80, name: a}, {containerPort: 81}],>
        <|readinessProbe: {httpGet: {port: 80}},|readinessProbe: {httpGet: {port: 81}, periodSeconds: 5},|readinessProbe: {exec: {command: [a]}},>
        resources: {<|limits: {cpu: 0.5}|limits: {cpu: 500m, memory: 1024Mi}|limits: {cpu: 1, memory: 2Gi}>}}
        <|, {name: side, image: a}|, {name: side, image: b}>]}}";
const METADATA: &str =
    "<|labels: {a: a},|labels: {a: b, b: b},|labels: {},|labels: null,> <|annotations: {a: a},|annotations: {b: b},>
    <|creationTimestamp: null,> <|||finalizers: [a.test/a],|finalizers: [a.test/b, a.test/a],>";
const RULES: &str =
    "rules: [{apiGroups: [''], resources: [<pods|pods, secrets>], <|resourceNames: [a],> verbs: [<get|get, list>]}
    <|, {apiGroups: [apps], resources: [deployments], verbs: [get]}>]";
const CUSTOM: &str = "spec: {<|size: 1,|size: 1.5,|size: null,|size: {a: a},> <|deep: {a: a},|deep: {a: b, b: {c: c}},|deep: {},|deep: {a: null},>
    <|list: [1],|list: [2, 1],|list: [],> items: [{name: a, image: <a|b>, value: <a|b|''> <|, more: a>}]} <|, status: {a: a}>";

/// `API_VERSION/KIND`, whether it has a namespace, and its fields. `<a|b>` is a choice.
#[rustfmt::skip]
const KINDS: [(&str, bool, &str); 24] = [
    ("v1/ConfigMap", true, "<|data: {a: a},|data: {a: b, b: ''},|data: {},|data: {a: null, b: b},> <|binaryData: {c: YQ==}|binaryData: {c: Yg==, d: Yg==}>"),
    ("v1/Secret", true, "<|data: {a: YQ==},|data: {a: Yg==, b: Yg==},> <|stringData: {c: a}|stringData: {a: c, c: b}|stringData: {}>"),
    ("v1/Service", true, "spec: {clusterIP: None, <|selector: {a: a},|selector: {a: b, b: b},> <|sessionAffinity: ClientIP,|sessionAffinity: None,>
        ports: [{name: a, port: <80|81> <|, targetPort: 8080|, targetPort: web>} <|, {name: b, port: 53}|, {name: b, port: 53, protocol: UDP}>]}"),
    ("v1/ServiceAccount", true, "<|automountServiceAccountToken: false,|automountServiceAccountToken: true,>
        <|secrets: [{name: a}],|secrets: [{name: b}, {name: a}],|secrets: [],> <|imagePullSecrets: [{name: a}]|imagePullSecrets: [{name: b}]>"),
    ("v1/PodTemplate", true, "POD"),
    ("v1/LimitRange", true, "spec: {limits: [{type: Container, max: {cpu: <8|9000m> <|, memory: 8192Mi>} <|, min: {cpu: 0.001}>}]}"),
    ("v1/ResourceQuota", true, "spec: {hard: {pods: <9|'10'> <|, limits.cpu: 0.5|, limits.cpu: 2>}}"),
    ("v1/PersistentVolumeClaim", true, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: <1Gi|1024Mi>}}}"),
    ("apps/v1/Deployment", true, "spec: {<|replicas: 0,|replicas: 2,|replicas: null,> <|paused: false,|minReadySeconds: 3,> selector: {matchLabels: {app: a}},
        <|strategy: {},|strategy: {type: Recreate},|strategy: {rollingUpdate: {maxSurge: 2}},> POD} <|, status: {}>"),
    ("apps/v1/StatefulSet", true, "spec: {<|replicas: 2,|replicas: 3,> selector: {matchLabels: {app: a}},
        <|updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}},|updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}},> POD,
        volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}"),
    ("apps/v1/DaemonSet", true, "spec: {selector: {matchLabels: {app: a}}, <|updateStrategy: {rollingUpdate: {maxUnavailable: 2}},> POD}"),
    ("apps/v1/ReplicaSet", true, "spec: {<|replicas: 2,|replicas: 3,> selector: {matchLabels: {app: a}}, POD}"),
    ("batch/v1/CronJob", true, "spec: {schedule: '<@daily|@hourly>', <|suspend: true,|suspend: false,> jobTemplate: {spec: {POD}}}"),
    ("autoscaling/v2/HorizontalPodAutoscaler", true, "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: <a|b>}, <|minReplicas: 2,> maxReplicas: <5|9>,
        <|behavior: {scaleDown: {stabilizationWindowSeconds: 60}},> metrics: [{type: Resource, resource: {name: <cpu|memory>, target: {type: AverageValue, averageValue: <0.5|'2'>}}}]}"),
    ("policy/v1/PodDisruptionBudget", true, "spec: {<minAvailable: 1|minAvailable: 2|maxUnavailable: 50%>, selector: {matchLabels: {<a: a|a: b|a: a, b: b>}}}"),
    ("networking.k8s.io/v1/Ingress", true, "spec: {<|ingressClassName: a,|ingressClassName: b,> <|tls: [{hosts: [a.test]}],|tls: [{hosts: [a.test], secretName: a}],>
        rules: [{<|host: a.test,|host: b.test,> http: {paths: [{path: </|/a>, pathType: Prefix, backend: {service: {name: a, port: {<number: 80|name: web>}}}}]}}]}"),
    ("networking.k8s.io/v1/NetworkPolicy", true, "spec: {podSelector: {<|matchLabels: {a: a}|matchLabels: {b: b}>},
        <|ingress: [],|ingress: [{}],|ingress: [{ports: [{port: 80}]}],|ingress: [{ports: [{port: 80}], from: [{podSelector: {}}]}],> <|policyTypes: [Ingress, Egress]>}"),
    ("rbac.authorization.k8s.io/v1/Role", true, RULES),
    ("rbac.authorization.k8s.io/v1/ClusterRole", false, RULES),
    ("rbac.authorization.k8s.io/v1/RoleBinding", true, "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: absent},
        <|subjects: [{kind: User, name: a}]|subjects: [{kind: User, name: b}, {kind: Group, name: a}]|subjects: []>"),
    ("scheduling.k8s.io/v1/PriorityClass", false, "value: 1, <|description: a|description: b|globalDefault: false>"),
    ("storage.k8s.io/v1/StorageClass", false, "provisioner: a.test/a, <|allowVolumeExpansion: true,|allowVolumeExpansion: false,> <|mountOptions: [a]|mountOptions: [b, a]>"),
    ("admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration", false, "webhooks: [{name: <a|b>.example.test, admissionReviewVersions: [v1], sideEffects: None,
        <|timeoutSeconds: 3,|failurePolicy: Ignore,> <|objectSelector: {matchLabels: {a: a}},|objectSelector: {matchLabels: {b: b}},> clientConfig: {service: {name: <a|b>, namespace: absent}},
        rules: [{apiGroups: [absent.test], apiVersions: [v1], operations: [<CREATE|CREATE, UPDATE>], resources: [things]}]}]"),
    ("GROUP/v1/Widget", true, CUSTOM),
];

/// A kind's manifest with every choice open.
pub struct Kind {
    pub is_namespaced: bool,
    /// Fixed text and choices, in turn.
    parts: Vec<String>,
}

/// What is taken at each of a kind's choices.
#[derive(Clone, Default)]
pub struct Choices(Vec<usize>);

impl Kind {
    /// `group` is that of the custom kind.
    pub fn all(group: &str) -> Vec<Self> {
        let parse = |(kind, is_namespaced, fields): (&str, bool, &str)| {
            let (version, kind) = kind.rsplit_once('/').unwrap();
            let pod = POD.replace(
                "RESTART",
                if kind == "CronJob" {
                    "restartPolicy: Never,"
                } else {
                    ""
                },
            );
            let (version, fields) = (version.replace("GROUP", group), fields.replace("POD", &pod));
            let text = format!(
                "{{apiVersion: {version}, kind: {kind}, metadata: {{{METADATA}}}, {fields}}}"
            );
            Self {
                is_namespaced,
                parts: text
                    .replace('\n', " ")
                    .split(['<', '>'])
                    .map(String::from)
                    .collect(),
            }
        };
        KINDS.map(parse).into()
    }

    pub fn draw(&self, random: &mut fastrand::Rng) -> Choices {
        Choices(
            (0..self.parts.len() / 2)
                .map(|_| random.usize(..60))
                .collect(),
        )
    }

    pub fn manifest(&self, choices: &Choices, name: &str) -> Value {
        let mut text = String::new();
        for (index, part) in self.parts.iter().enumerate() {
            let options: Vec<&str> = part.split('|').collect();
            text += if index % 2 == 0 {
                part
            } else {
                options[choices.0[index / 2] % options.len()]
            };
        }
        let mut manifest = yaml(&text);
        manifest["metadata"]["name"] = name.into();
        manifest
    }
}

impl Choices {
    /// With `count` of them drawn anew.
    pub fn edited(&self, count: usize, random: &mut fastrand::Rng) -> Self {
        let mut edited = self.clone();
        for _ in 0..count {
            edited.0[random.usize(..self.0.len())] = random.usize(..60);
        }
        edited
    }
}
