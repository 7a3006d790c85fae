"""The peak memory of a program and of what it starts, sampled from /proc."""

import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from .harness import Cluster, Command

SECONDS_BETWEEN_SAMPLES = 0.02


@dataclass
class PeakMemory:
    """In megabytes, over every command that it has run."""

    own: float = 0
    with_children: float = 0

    def run(self, cluster: Cluster, command: Command, stdin: str) -> None:
        pipe, has_ended = subprocess.PIPE, threading.Event()
        with subprocess.Popen(
            command, env=cluster.environment, cwd=cluster.folder, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        ) as process:
            sampler = threading.Thread(target=self.sample, args=(process.pid, has_ended), daemon=True)
            sampler.start()
            _, complaints = process.communicate(stdin)
        has_ended.set()
        sampler.join()
        if process.returncode != 0:
            sys.exit(f"error: `{command[0]}` ended with {process.returncode}:\n{complaints}")

    def sample(self, pid: int, has_ended: threading.Event) -> None:
        while not has_ended.wait(SECONDS_BETWEEN_SAMPLES):
            self.own = max(self.own, megabytes(pid, "VmHWM"))
            self.with_children = max(self.with_children, sum(megabytes(member, "VmRSS") for member in family(pid)))


def megabytes(pid: int, field: str) -> float:
    try:
        return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024
    except (OSError, IndexError):
        return 0


def family(pid: int) -> list[int]:
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    return [pid, *(member for child in children for member in family(int(child)))]
