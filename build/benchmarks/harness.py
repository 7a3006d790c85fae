"""What every part needs: control planes behind a delay, a home for the programs, and a way to take turns."""

import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from .report import Report, Row

BUILD = Path(__file__).resolve().parent.parent
ROUND_TRIP_MS = 30

Command = Sequence[str | Path]
Manifest = dict[str, Any]
Contestant = TypeVar("Contestant")


def run(command: Command, stdin: str = "", expected: int = 0, **options: Any) -> str:
    """Gives the standard output, and ends the benchmark on any other exit code."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False, **options)
    if done.returncode != expected:
        sys.exit(f"error: `{' '.join(map(str, command))}` ended with {done.returncode}:\n{done.stderr}")
    return str(done.stdout)


def timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def payload(action: str, step: Manifest) -> str:
    """One step, as Porter hands it to a mixin."""
    return json.dumps({action: [{"kubernetes": {"description": "bench", **step}}]})


def as_list(objects: Sequence[Manifest]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


@dataclass
class Cluster:
    """A control plane, with a home of its own for the programs that are timed against it."""

    folder: Path
    environment: dict[str, str]
    """Leads to the cluster through the delay, and to nothing else."""

    @property
    def delayed_kubeconfig(self) -> Path:
        return Path(self.environment["KUBECONFIG"])

    def run(self, command: Command, stdin: str = "", expected: int = 0) -> str:
        return run(command, stdin, expected, env=self.environment, cwd=self.folder)

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        """For setting up and checking: without the delay, and without warming the contestants' cache."""
        plane = self.folder / "plane"
        return self.run(
            ["kubectl", f"--kubeconfig={plane}/kubeconfig", f"--cache-dir={plane}/cache", *arguments], stdin
        )

    def create_crds(self, manifests: str) -> None:
        self.kubectl("create", "--filename=-", stdin=manifests)
        self.kubectl("wait", "--for=condition=Established", "--timeout=5m", "crds", "--all")
        # For five seconds after a CRD is established, the API server holds back each create of its kind.
        time.sleep(6)


@contextlib.contextmanager
def new_cluster() -> Iterator[Cluster]:
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        (folder / "bin").mkdir()
        (folder / "bin/kubectl").symlink_to(run([BUILD / "tools", "kubectl"]).strip())

        cleanup.callback(run, [BUILD / "control-plane", "down", folder / "plane"])
        kubeconfig = run([BUILD / "control-plane", "up", folder / "plane"]).strip()
        delayed = folder / "delayed.kubeconfig"
        proxy = subprocess.Popen([BUILD / "delay-proxy", kubeconfig, str(ROUND_TRIP_MS), delayed])
        cleanup.enter_context(proxy)
        cleanup.callback(proxy.kill)
        while not delayed.exists():
            if proxy.poll() is not None:
                sys.exit("error: the delay proxy ended")
            time.sleep(0.05)

        # Bound but not listening, so that a download fails instead of being timed.
        closed_port = cleanup.enter_context(socket.socket())
        closed_port.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed_port.getsockname()[1]}"
        environment = {
            "PATH": f"{folder}/bin:/usr/bin:/bin",
            "HOME": str(folder),
            "KUBECONFIG": str(delayed),
            "HTTPS_PROXY": nowhere,
            "KUBERNETES_MIXIN_MIRROR": nowhere,
            "KUBERNETES_MIXIN_CONFIG": json.dumps({"dynamicDownload": {"disabled": True}}),
            "KUBERNETES_MIXIN_CACHE": str(folder / "cache"),
            "KUBERNETES_MIXIN_OUTPUTS": str(folder / "outputs"),
            "CLUSTERCTL_DISABLE_VERSIONCHECK": "true",
            "GOPROXY": "off",
        }
        yield Cluster(folder, environment)


@dataclass
class Bench:
    mixins: dict[str, Path]
    """The executable under test and any baseline, by their labels."""
    is_quick: bool
    report: Report = field(default_factory=Report)

    def peer(self, name: str) -> Path | None:
        folder = os.environ.get("TEST_PEERS")
        if folder and Path(folder, name).is_file():
            return Path(folder, name).absolute()
        self.report.notice(f"`{name}` is left out, since `TEST_PEERS` does not have it.")
        return None

    def medians(
        self, contestants: Mapping[str, Contestant], measure: Callable[[Contestant], Row], runs: int = 3
    ) -> dict[str, Row]:
        """The contestants take turns, in an order that reverses, so that a machine's drift favours none."""
        samples: dict[str, list[Row]] = {label: [] for label in contestants}
        order = list(contestants)
        for _ in range(1 if self.is_quick else runs):
            for label in order:
                samples[label].append(measure(contestants[label]))
            order.reverse()
        return {label: median(rows) for label, rows in samples.items()}


def median(rows: list[Row]) -> Row:
    return {column: statistics.median(row[column] for row in rows) for column in rows[0]}
