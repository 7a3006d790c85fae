"""The mount over many clusters, beside `clusterctl describe cluster`. Small CRDs stand in for the providers'."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .harness import Bench, Cluster, Manifest, as_list, new_cluster, timed
from .move import CORE, GROUPS, crd
from .report import MIXIN, print_figures, ratio

NAMESPACE = "default"
LEAST_RATIO = 10
KINDS = {**GROUPS, "MachinePool": CORE}
READY = [
    {"type": name, "status": "True", "reason": name, "lastTransitionTime": "2025-01-01T00:00:00Z"}
    for name in ["Available", "Ready"]
]


def reference(kind: str, name: str) -> Manifest:
    return {"apiGroup": KINDS[kind], "kind": kind, "name": name}


def objects_of(cluster: str) -> list[Manifest]:
    """A ready cluster with one control plane machine and one worker."""

    def part(kind: str, name: str, spec: Manifest, labels: Manifest | None = None) -> Manifest:
        metadata = {"name": name, "namespace": NAMESPACE, "labels": {f"{CORE}/cluster-name": cluster, **(labels or {})}}
        status = {"conditions": READY, "replicas": 1, "readyReplicas": 1}
        fields = {"metadata": metadata, "spec": spec, "status": status}
        return {"apiVersion": f"{KINDS[kind]}/v1beta2", "kind": kind, **fields}

    references = {
        "infrastructureRef": reference("DemoCluster", cluster),
        "controlPlaneRef": reference("KubeadmControlPlane", cluster),
    }
    objects = [
        part("Cluster", cluster, references),
        part("DemoCluster", cluster, {}),
        part("KubeadmControlPlane", cluster, {"replicas": 1, "version": "v1.34.3"}),
        part("MachineDeployment", cluster, {"clusterName": cluster, "replicas": 1}),
    ]
    for role, label in [("cp", {f"{CORE}/control-plane": ""}), ("md", {f"{CORE}/deployment-name": cluster})]:
        name = f"{cluster}-{role}"
        spec = {
            "clusterName": cluster,
            "infrastructureRef": reference("DemoMachine", name),
            "bootstrap": {"configRef": reference("KubeadmConfig", name)},
        }
        objects += [part("Machine", name, spec, label), part("DemoMachine", name, {}), part("KubeadmConfig", name, {})]
    return objects


def populate(management: Cluster, names: list[str]) -> None:
    crds = [crd(kind, group, "v1beta2") for kind, group in KINDS.items()]
    for definition in crds:
        definition["metadata"]["labels"][f"{CORE}/v1beta2"] = "v1beta2"
    management.create_crds(as_list([*crds, crd("Provider", f"clusterctl.{CORE}", "v1alpha3")]))
    provider = {
        "apiVersion": f"clusterctl.{CORE}/v1alpha3",
        "kind": "Provider",
        "metadata": {"name": "infrastructure-demo", "namespace": NAMESPACE},
        **{"providerName": "demo", "type": "InfrastructureProvider", "version": "v1.0.0"},
    }
    objects = [provider, *(one for name in names for one in objects_of(name))]
    management.kubectl("create", "--validate=false", "--filename=-", stdin=as_list(objects))


@contextlib.contextmanager
def mounted(program: Path, management: Cluster, folder: Path, log: Path) -> Iterator[bool]:
    """Gives whether the machine allows a mount. `log` gets a line for each request."""
    with log.open("w") as file:
        command: list[str | Path] = [program, "mount", "--debug", folder]
        with subprocess.Popen(command, env=management.environment, stderr=file) as process:
            try:
                while process.poll() is None and not os.path.ismount(folder):
                    time.sleep(0.01)
                yield process.poll() is None
            finally:
                process.terminate()


def search(management: Cluster, folder: Path, clusters: int) -> None:
    found = management.run(["grep", "-rlE", "--include=status", "^cluster.* ready", folder]).split()
    if len(found) != clusters:
        sys.exit(f"error: the search found {len(found)} of {clusters} clusters")


def requests_of_ls(management: Cluster, folder: Path, log: Path) -> int:
    # The last lists' watches are opened in the background.
    time.sleep(1)
    before = log.read_text().count("debug: GET")
    management.run(["ls", "-l", folder, folder / "demo", folder / "demo/c0"])
    return log.read_text().count("debug: GET") - before


def describe_each(program: Path, management: Cluster, names: list[str]) -> None:
    for name in names:
        management.run([program, "describe", "cluster", name, f"--namespace={NAMESPACE}"])


def measure(bench: Bench) -> None:
    names = [f"c{number}" for number in range(5 if bench.is_quick else 200)]
    with new_cluster() as management:
        populate(management, names)
        folder, log = management.folder / "mount", management.folder / "mount.log"
        started = time.perf_counter()
        with mounted(bench.mixins[MIXIN], management, folder, log) as is_mounted:
            if not is_mounted:
                bench.report.notice(f"The shell is left out: {log.read_text().strip().splitlines()[-3:]}")
                return
            search(management, folder, len(names))
            first = time.perf_counter() - started
            ours = {"With connecting and mounting": first, "Again": timed(search, management, folder, len(names))}
            bench.report.at_most("Requests of `ls` in a visited folder", requests_of_ls(management, folder, log), 0)
        rows = {MIXIN: ours}
        if clusterctl := bench.peer("clusterctl"):
            theirs = dict.fromkeys(ours, timed(describe_each, clusterctl, management, names))
            rows |= {"clusterctl": theirs, "**Times as fast**": ratio(theirs, ours)}
            figure = min(ratio(theirs, ours).values())
            bench.report.at_least("`grep -r` over every `status`, times as fast as clusterctl", figure, LEAST_RATIO)
    print_figures(f"Seconds for the status of {len(names)} clusters", rows)
