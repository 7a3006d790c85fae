"""How each program is asked to deploy a workload. None waits for readiness, since no pod runs."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .harness import Manifest, payload
from .workload import Deployer, Workload

CONCURRENCY = 32


def step(action: str, workload: Workload, **fields: object) -> str:
    return payload(action, {"manifests": [str(workload.manifests)], **fields})


def mixin(program: Path, **fields: object) -> Deployer:
    return lambda action, workload: workload.cluster.run([program, action], step(action, workload, **fields))


def go_mixins_commands(action: str, workload: Workload) -> None:
    verb = ["delete", "--ignore-not-found=true"] if action == "uninstall" else ["apply"]
    workload.cluster.run(["kubectl", *verb, "-f", workload.manifests, "--wait"])


def kapp(program: Path) -> Deployer:
    def deploy(action: str, workload: Workload) -> None:
        flags = ["--app=bench", f"--namespace={workload.namespace}", "--yes", f"--apply-concurrency={CONCURRENCY}"]
        if action == "uninstall":
            # By default it looks at five objects at a time, every three seconds.
            waiting = [f"--wait-concurrency={CONCURRENCY}", "--wait-check-interval=100ms"]
            workload.cluster.run([program, "delete", *flags, *waiting])
        else:
            workload.cluster.run([program, "deploy", *flags, f"--file={workload.manifests}", "--wait=false"])

    return deploy


def helm(program: Path) -> Deployer:
    def deploy(action: str, workload: Workload) -> None:
        chart = [] if action == "uninstall" else [workload.chart]
        workload.cluster.run([program, action, "bench", *chart, f"--namespace={workload.namespace}"])

    return deploy


def floor(action: str, workload: Workload) -> None:
    """One bare request per object through `kubectl proxy`, its start included."""
    socket = workload.chart / "proxy.sock"
    command = ["kubectl", "proxy", f"--unix-socket={socket}"]
    with subprocess.Popen(command, env=workload.cluster.environment, stdout=subprocess.PIPE) as proxy:
        try:
            assert proxy.stdout
            proxy.stdout.readline()
            asyncio.run(send_all(socket, (bare_request(action, manifest) for manifest in workload.objects)))
        finally:
            proxy.kill()
            socket.unlink(missing_ok=True)


def bare_request(action: str, manifest: Manifest) -> bytes:
    version, metadata = manifest["apiVersion"], manifest["metadata"]
    root = "api" if version == "v1" else "apis"
    path = f"/{root}/{version}/namespaces/{metadata['namespace']}/{manifest['kind'].lower()}s/{metadata['name']}"
    if action == "uninstall":
        return f"DELETE {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    body = json.dumps(manifest)
    headers = f"Host: localhost\r\nContent-Type: application/apply-patch+yaml\r\nContent-Length: {len(body)}"
    return f"PATCH {path}?fieldManager=floor&force=true HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode()


async def send_all(socket: Path, requests: Iterator[bytes]) -> None:
    async def work() -> None:
        reader, writer = await asyncio.open_unix_connection(socket)
        for request in requests:
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            if not head.startswith(b"http/1.1 2"):
                sys.exit(f"error: the floor's request failed: {head!r}")
            _, has_length, rest = head.partition(b"content-length: ")
            await (reader.readexactly(int(rest.split()[0])) if has_length else reader.readuntil(b"\r\n0\r\n\r\n"))
        writer.close()

    await asyncio.gather(*(work() for _ in range(CONCURRENCY)))
