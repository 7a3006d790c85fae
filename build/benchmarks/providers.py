"""Installing four providers, beside `clusterctl init`. Neither waits for controllers."""

import json
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .harness import Bench, Cluster, new_cluster, payload, timed
from .report import MIXIN, Row, print_figures, ratio

TITLE = "Install core, the kubeadm pair and AWS"
# Each provider's label, version, name, type, and the word in its components file and its flag of `clusterctl init`.
PROVIDERS = [
    ("cluster-api", "v1.13.2", "cluster-api", "CoreProvider", "core"),
    ("bootstrap-kubeadm", "v1.13.2", "kubeadm", "BootstrapProvider", "bootstrap"),
    ("control-plane-kubeadm", "v1.13.2", "kubeadm", "ControlPlaneProvider", "control-plane"),
    ("infrastructure-aws", "v2.11.1", "aws", "InfrastructureProvider", "infrastructure"),
]

Installer = Callable[[Cluster], None]


def with_mixin(program: Path, repository: Path, cluster: Cluster) -> None:
    providers = [f"{label}:{version}" for label, version, *_ in PROVIDERS]
    step = {"providers": providers, "repository": str(repository), "wait": False}
    cluster.run([program, "install"], payload("install", step))


def with_clusterctl(program: Path, repository: Path, cert_manager: Path, cluster: Cluster) -> None:
    config = {
        "providers": [
            {"name": name, "type": kind, "url": f"{repository}/{label}/{version}/{word}-components.yaml"}
            for label, version, name, kind, word in PROVIDERS
        ],
        "cert-manager": {"url": str(cert_manager), "version": cert_manager.parent.name},
    }
    file = cluster.folder / "clusterctl.yaml"
    file.write_text(json.dumps(config))
    flags = [f"--{word}={name}:{version}" for _, version, name, _, word in PROVIDERS]
    cluster.run([program, "init", f"--config={file}", *flags])


def time_installation(cert_manager: Path, install: Installer) -> Row:
    documents = re.split(r"(?m)^---$", cert_manager.read_text())
    with new_cluster() as cluster:
        cluster.environment["AWS_B64ENCODED_CREDENTIALS"] = "bm9uZQ=="
        cluster.create_crds("---".join(text for text in documents if "\nkind: CustomResourceDefinition" in text))
        seconds = timed(install, cluster)
        recorded = cluster.kubectl("get", "providers", "--all-namespaces", "--output=name").split()
    if len(recorded) != len(PROVIDERS):
        sys.exit(f"error: the installation recorded {recorded}")
    return {"Seconds": seconds}


def measure(bench: Bench) -> None:
    releases = Path(os.environ.get("BENCH_RELEASES", "/nonexistent")).resolve()
    repository = releases / "providers"
    cert_manager = max(releases.glob("cert-manager/*/cert-manager.yaml"), default=None)
    if cert_manager is None or not repository.is_dir():
        bench.report.notice("Providers are left out, since `BENCH_RELEASES` does not have their releases.")
        return
    installers: dict[str, Installer] = {}
    for label, program in bench.mixins.items():
        installers[label] = partial(with_mixin, program, repository)
    if clusterctl := bench.peer("clusterctl"):
        installers["clusterctl"] = partial(with_clusterctl, clusterctl, repository, cert_manager)

    times = bench.medians(installers, partial(time_installation, cert_manager), runs=5)
    rows = {MIXIN: times[MIXIN]}
    if clusterctl:
        rows |= {"clusterctl": times["clusterctl"], "**Times as fast**": ratio(times["clusterctl"], times[MIXIN])}
    print_figures(TITLE, rows)
    bench.report.compare(TITLE, times)
