"""Moving clusters, beside `clusterctl move`. Small CRDs stand in for the providers', and no controller runs."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from .harness import Bench, Cluster, Manifest, as_list, new_cluster, payload, timed
from .report import MIXIN, Row, print_figures, ratio

CORE = "cluster.x-k8s.io"
GROUPS = {
    "Cluster": CORE,
    "ClusterClass": CORE,
    "MachineDeployment": CORE,
    "MachineSet": CORE,
    "Machine": CORE,
    "KubeadmControlPlane": f"controlplane.{CORE}",
    "KubeadmConfig": f"bootstrap.{CORE}",
    "KubeadmConfigTemplate": f"bootstrap.{CORE}",
    "DemoCluster": f"infrastructure.{CORE}",
    "DemoMachine": f"infrastructure.{CORE}",
    "DemoMachineTemplate": f"infrastructure.{CORE}",
}
# A cluster with one control plane machine and one worker, as waves of (object, owner).
WAVES: list[Sequence[tuple[str, str | None]]] = [
    [("Cluster/", None)],
    [
        (name, "Cluster/")
        for name in ["DemoCluster/", "KubeadmControlPlane/", "MachineDeployment/", "KubeadmConfigTemplate/"]
        + ["DemoMachineTemplate/-cp", "DemoMachineTemplate/-md"]
    ],
    [("MachineSet/", "MachineDeployment/")]
    + [
        (name, "KubeadmControlPlane/")
        for name in ["Machine/-cp", "Secret/-kubeconfig", "Secret/-ca", "Secret/-etcd", "Secret/-sa", "Secret/-proxy"]
    ],
    [("Machine/-md", "MachineSet/")],
    [(f"{kind}/{role}", f"Machine/{role}") for kind in ["DemoMachine", "KubeadmConfig"] for role in ["-cp", "-md"]],
    [(f"Secret/{role}", f"KubeadmConfig/{role}") for role in ["-cp", "-md"]],
]
STATUS = {
    "Cluster": {
        "initialization": {"infrastructureProvisioned": True, "controlPlaneInitialized": True},
        "conditions": [{"type": "ControlPlaneInitialized", "status": "True"}],
    },
    "Machine": {"nodeRef": {"name": "node"}},
}


Mover = Callable[[Cluster, Cluster, str], None]
"""Moves a namespace from the first cluster to the second."""


def plural(kind: str) -> str:
    return kind.lower() + ("es" if kind.endswith("s") else "s")


def crd(kind: str, group: str, version: str) -> Manifest:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural(kind)}.{group}", "labels": {f"clusterctl.{CORE}": ""}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural(kind)},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def cluster_object(name: str, cluster: str, namespace: str, owners: list[Manifest]) -> Manifest:
    kind, suffix = name.split("/")
    metadata: Manifest = {"name": cluster + suffix, "namespace": namespace, "ownerReferences": owners}
    if kind.endswith(("Cluster", "Machine", "ControlPlane", "Deployment", "Set")):
        metadata["finalizers"] = [f"{CORE}/bench"]
    if kind == "Secret":
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "stringData": {"value": "x" * 2000}}
    fields = {"spec": {"clusterName": cluster}, "status": STATUS.get(kind, {})}
    return {"apiVersion": f"{GROUPS[kind]}/v1beta2", "kind": kind, "metadata": metadata, **fields}


def populate(source: Cluster, namespace: str, clusters: int) -> None:
    source.kubectl("create", "namespace", namespace)
    references: dict[tuple[str, str], Manifest] = {}
    for wave in WAVES:
        objects = {}
        for cluster in (f"c{number}" for number in range(clusters)):
            for name, owner in wave:
                owners = [references[cluster, owner]] if owner else []
                objects[cluster, name] = cluster_object(name, cluster, namespace, owners)
        flags = ["--validate=false", "--output=jsonpath={.metadata.uid} ", "--filename=-"]
        uids = source.kubectl("create", *flags, stdin=as_list(list(objects.values()))).split()
        for (key, made), uid in zip(objects.items(), uids, strict=True):
            references[key] = {"apiVersion": made["apiVersion"], "kind": made["kind"], "uid": uid}
            references[key]["name"] = made["metadata"]["name"]


def count_objects(cluster: Cluster, namespace: str) -> int:
    kinds = ",".join(map(plural, [*GROUPS, "Secret"]))
    names = cluster.kubectl("get", kinds, f"--namespace={namespace}", "--output=name").split()
    return sum(not name.endswith(".moved") for name in names)


def with_mixin(program: Path, source: Cluster, target: Cluster, namespace: str) -> None:
    step = {"namespace": namespace, "move": {"to": {"kubeConfig": str(target.delayed_kubeconfig)}}}
    source.run([program, "install"], payload("install", step))


def with_clusterctl(program: Path, source: Cluster, target: Cluster, namespace: str) -> None:
    source.run([program, "move", f"--namespace={namespace}", f"--to-kubeconfig={target.delayed_kubeconfig}"])


def time_move(clusters: int, move: Mover) -> Row:
    """On new control planes, since a move also looks at what other namespaces hold."""
    crds = [crd(kind, group, "v1beta2") for kind, group in GROUPS.items()]
    crds.append(crd("Provider", f"clusterctl.{CORE}", "v1alpha3"))
    with new_cluster() as source, new_cluster() as target:
        for side in (source, target):
            side.create_crds(as_list(crds))
        populate(source, "bench", clusters)
        objects = count_objects(source, "bench")
        seconds = timed(move, source, target, "bench")
        left, brought = count_objects(source, "bench"), count_objects(target, "bench")
    if (left, brought) != (0, objects):
        sys.exit(f"error: the move left {left} objects and brought {brought} of {objects}")
    return {"Seconds": seconds}


def measure(bench: Bench) -> None:
    clusters = 2 if bench.is_quick else 20
    movers: dict[str, Mover] = {label: partial(with_mixin, program) for label, program in bench.mixins.items()}
    times = bench.medians(movers, partial(time_move, clusters))
    rows = {MIXIN: times[MIXIN]}
    if clusterctl := bench.peer("clusterctl"):
        theirs = time_move(clusters, partial(with_clusterctl, clusterctl))
        rows |= {"clusterctl": theirs, "**Times as fast**": ratio(theirs, times[MIXIN])}
    title = f"Move {clusters} clusters of {sum(map(len, WAVES))} objects each"
    print_figures(title, rows)
    bench.report.compare(title, times)
