"""Applications of five objects each, and the phases of their life."""

import json
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .harness import Cluster, Manifest, timed
from .report import Row


@dataclass(frozen=True)
class Phase:
    name: str
    action: str
    revision: str
    """A label on every object."""
    argument: str
    """In each Deployment's `args`, a change to which takes a strategic merge."""


PHASES = [
    Phase("Create", "install", "1", "--one"),
    Phase("Unchanged", "upgrade", "1", "--one"),
    Phase("Relabelled", "upgrade", "2", "--one"),
    Phase("Merged", "upgrade", "3", "--two"),
    Phase("Only merged", "upgrade", "3", "--three"),
    Phase("Delete", "uninstall", "3", "--three"),
]


def application(name: str, namespace: str, phase: Phase) -> list[Manifest]:
    def manifest(api_version: str, kind: str, **fields: Any) -> Manifest:
        metadata = {"name": name, "namespace": namespace, "labels": {"app": name, "revision": phase.revision}}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}

    container = {"name": "main", "image": "shop:1", "args": [phase.argument]}
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    return [
        manifest("v1", "ServiceAccount"),
        manifest("v1", "ConfigMap", data={"config": "c" * 500}),
        manifest("v1", "Secret", stringData={"password": "p" * 50}),
        manifest("v1", "Service", spec={"clusterIP": "None", "selector": {"app": name}, "ports": [{"port": 8080}]}),
        manifest("apps/v1", "Deployment", spec={"selector": {"matchLabels": {"app": name}}, "template": pod}),
    ]


class Workload:
    """A new namespace, and a folder of manifests for it that is also a Helm chart's templates."""

    def __init__(self, cluster: Cluster, applications: int, only_deployments: bool = False) -> None:
        self.cluster, self.applications, self.only_deployments = cluster, applications, only_deployments
        self.namespace = f"bench-{uuid.uuid4().hex[:8]}"
        self.chart = cluster.folder / self.namespace
        self.manifests: Path = self.chart / "templates"
        self.objects: list[Manifest] = []
        self.manifests.mkdir(parents=True)
        (self.chart / "Chart.yaml").write_text("{apiVersion: v2, name: bench, version: 1.0.0}")
        cluster.kubectl("create", "namespace", self.namespace)

    def write(self, phase: Phase) -> None:
        self.objects = []
        for number in range(self.applications):
            objects = application(f"app-{number}", self.namespace, phase)
            if self.only_deployments:
                objects = objects[-1:]
            text = "".join(f"---\n{json.dumps(manifest)}\n" for manifest in objects)
            (self.manifests / f"{number:05}.yaml").write_text(text)
            self.objects += objects

    def check(self, phase: Phase) -> None:
        """A time counts only if the work was done."""
        kinds = ",".join({manifest["kind"] for manifest in self.objects})
        template = "{range .items[*]}{.metadata.labels.revision}{.spec.template.spec.containers[0].args[0]} {end}"
        found = self.cluster.kubectl(
            "get", kinds, f"--namespace={self.namespace}", "--selector=revision", f"--output=jsonpath={template}"
        ).split()
        expected = []
        if phase.action != "uninstall":
            expected += [phase.revision] * (len(self.objects) - self.applications)
            expected += [phase.revision + phase.argument] * self.applications
        if sorted(found) != sorted(expected):
            sys.exit(f"error: after `{phase.name}`, the objects in {self.namespace} are not as their manifests say")

    def time_phases(self, deployer: "Deployer") -> Row:
        seconds = {}
        for phase in PHASES:
            self.write(phase)
            seconds[phase.name] = timed(deployer, phase.action, self)
            self.check(phase)
        return seconds


Deployer = Callable[[str, Workload], object]
"""Carries out `install`, `upgrade` or `uninstall`."""
