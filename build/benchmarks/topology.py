"""Planning a class change that rolls every control plane and MachineDeployment, over more and more Clusters."""

import json
import sys
from functools import partial
from pathlib import Path

from .harness import BUILD, Bench, Cluster, Manifest, as_list, new_cluster, payload, timed
from .report import MIXIN, Row, print_figures

DATA = BUILD.parent / "testdata/topology"
NAMESPACE = "bench"
TITLE = "Plan a class change that rolls every machine"


def crds() -> str:
    manifests = ""
    for line in (DATA / "kinds.txt").read_text().splitlines():
        manifest = (DATA / "crd.yaml").read_text()
        for placeholder, value in zip(["GROUP", "KIND", "PLURAL", "SCOPE"], line.split(), strict=True):
            manifest = manifest.replace(placeholder, value)
        manifests += manifest
    return manifests


def derived_changes(cluster: Cluster, program: Path, file: Path) -> list[Manifest]:
    step = payload("install", {"namespace": NAMESPACE, "manifests": [str(file)]})
    plan = json.loads(cluster.run([program, "plan", "--output=json"], step))
    return [change for change in plan["changes"] if change.get("derivedFrom")]


def add_clusters(cluster: Cluster, program: Path, numbers: range) -> None:
    """No controller runs, so this stores what the plan says that it would make."""
    file, manifest = cluster.folder / "clusters.yaml", (DATA / "cluster.yaml").read_text()
    file.write_text("".join(manifest.replace(": prod", f": c{number}") for number in numbers))
    objects = [change["object"] for change in derived_changes(cluster, program, file)]
    for made in objects:
        made["metadata"] = {key: made["metadata"].get(key) for key in ["name", "namespace", "labels", "annotations"]}
    cluster.kubectl("apply", "--server-side", "--field-manager=capi-topology", "--filename=-", stdin=as_list(objects))


def time_plan(cluster: Cluster, file: Path, count: int, program: Path) -> Row:
    def plan() -> None:
        covered = {json.dumps(change["derivedFrom"]) for change in derived_changes(cluster, program, file)}
        if len(covered) != count:
            sys.exit(f"error: the plan covered {len(covered)} of {count} Clusters")

    return {f"{count} Clusters": timed(plan)}


def measure(bench: Bench) -> None:
    cluster_class = "".join((DATA / f"{name}.yaml").read_text() for name in ["templates", "class", "patches"])
    times: dict[str, Row] = {label: {} for label in bench.mixins}
    with new_cluster() as cluster:
        cluster.create_crds(crds())
        cluster.kubectl("create", "namespace", NAMESPACE)
        cluster.kubectl("apply", f"--namespace={NAMESPACE}", "--filename=-", stdin=cluster_class)
        changed = cluster.folder / "changed.yaml"
        changed.write_text(cluster_class.replace("node-{{", "image-{{"))
        existing = 0
        for count in [1, 2] if bench.is_quick else [25, 50, 100]:
            add_clusters(cluster, bench.mixins[MIXIN], range(existing, count))
            existing = count
            for label, row in bench.medians(bench.mixins, partial(time_plan, cluster, changed, count)).items():
                times[label] |= row
    print_figures(TITLE, {MIXIN: times[MIXIN]})
    bench.report.compare(TITLE, times)
