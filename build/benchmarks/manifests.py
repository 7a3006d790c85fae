"""Applying, planning and deleting manifests, beside the Go mixin, kapp, Helm and kubectl."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from . import deployers
from .harness import Bench, Cluster, new_cluster, timed
from .memory import PeakMemory
from .report import BASELINE, MIXIN, Row, print_figures, ratio
from .workload import PHASES, Deployer, Workload

GO_MIXIN, KAPP, HELM, FLOOR = "The Go mixin", "kapp", "Helm", "The floor"
SERVER_SIDE = {MIXIN: "With `serverSide`", BASELINE: "The baseline with `serverSide`"}
MEMORY = ["The mixin", "All its processes"]


def applications(bench: Bench) -> int:
    return 2 if bench.is_quick else 40


def mixins(bench: Bench) -> dict[str, Deployer]:
    return {label: deployers.mixin(program) for label, program in bench.mixins.items()}


def go_mixin(bench: Bench) -> Deployer:
    if program := bench.peer("go-mixin"):
        return deployers.mixin(program)
    bench.report.notice("The Go mixin's figures are those of the kubectl commands that it issues.")
    return deployers.go_mixins_commands


def warm_up(cluster: Cluster, contestants: Iterable[Deployer]) -> None:
    """Fills the server's caches and each program's, such as kubectl's of discovery."""
    for deployer in contestants:
        workload = Workload(cluster, 1)
        for phase in (PHASES[0], PHASES[-2], PHASES[-1]):
            workload.write(phase)
            deployer(phase.action, workload)


def measure_apply(bench: Bench) -> None:
    contestants = mixins(bench)
    for label, program in bench.mixins.items():
        contestants[SERVER_SIDE[label]] = deployers.mixin(program, serverSide=True)
    contestants[FLOOR] = deployers.floor
    if kapp := bench.peer("kapp"):
        contestants[KAPP] = deployers.kapp(kapp)
    if helm := bench.peer("helm"):
        contestants[HELM] = deployers.helm(helm)
    slowest = {GO_MIXIN: go_mixin(bench)}

    def life(deployer: Deployer) -> Row:
        return Workload(cluster, applications(bench)).time_phases(deployer)

    with new_cluster() as cluster:
        warm_up(cluster, (contestants | slowest).values())
        times = bench.medians(contestants, life, runs=5) | bench.medians(slowest, life, runs=1)

    title = f"{5 * applications(bench)} objects"
    ours, server_side = times[MIXIN], times[SERVER_SIDE[MIXIN]]
    rows = {MIXIN: ours}
    for peer in (KAPP, HELM, GO_MIXIN):
        if peer in times:
            rows[peer] = times[peer]
            rows[f"**Times as fast as {peer.replace('The', 'the')}**"] = ratio(times[peer], ours)
    rows[SERVER_SIDE[MIXIN]] = server_side
    rows[FLOOR] = times[FLOOR]
    rows["**`serverSide`, times the floor**"] = ratio(server_side, times[FLOOR])
    print_figures(title, rows)

    bench.report.compare(title, times)
    bench.report.compare(f"{title}, `serverSide`", {label: times[SERVER_SIDE[label]] for label in bench.mixins})
    for phase in ("Merged", "Only merged"):
        if KAPP in times:
            bench.report.at_least(f"{phase}: times as fast as kapp", times[KAPP][phase] / ours[phase], 2)
        bench.report.at_most(f"{phase}: times the time of `serverSide`", ours[phase] / server_side[phase], 3)


def measure_single(bench: Bench) -> None:
    contestants = mixins(bench) | {GO_MIXIN: go_mixin(bench)}

    def life(deployer: Deployer) -> Row:
        return Workload(cluster, 1, only_deployments=True).time_phases(deployer)

    with new_cluster() as cluster:
        warm_up(cluster, contestants.values())
        times = bench.medians(contestants, life, runs=7)
    relative = ratio(times[MIXIN], times[GO_MIXIN])
    rows = {MIXIN: times[MIXIN], GO_MIXIN: times[GO_MIXIN], "**Times the Go mixin's time**": relative}
    print_figures("One Deployment", rows)
    bench.report.compare("One Deployment", times)
    bench.report.at_most("A lone merge: times the Go mixin's time", relative["Only merged"], 1.5)


def measure_plan(bench: Bench) -> None:
    times: dict[str, Row] = {label: {} for label in bench.mixins}
    diffs: Row = {}

    def plan(column: str, program: Path) -> Row:
        return {column: timed(cluster.run, [program, "plan"], deployers.step("upgrade", workload))}

    with new_cluster() as cluster:
        warm_up(cluster, [deployers.go_mixins_commands, *mixins(bench).values()])
        workload = Workload(cluster, applications(bench))
        for phase in PHASES[:-1]:
            workload.write(phase)
            for label, row in bench.medians(bench.mixins, partial(plan, phase.name), runs=5).items():
                times[label] |= row
            exit_code = 0 if phase.name == "Unchanged" else 1
            diffs[phase.name] = timed(cluster.run, ["kubectl", "diff", "-f", workload.manifests], "", exit_code)
            deployers.mixin(bench.mixins[MIXIN])("upgrade", workload)
    title = f"A plan of {5 * applications(bench)} objects"
    print_figures(
        title, {MIXIN: times[MIXIN], "`kubectl diff`": diffs, "**Times as fast**": ratio(diffs, times[MIXIN])}
    )
    bench.report.compare(title, times)


def measure_scale(bench: Bench) -> None:
    def life(count: int, program: Path) -> Row:
        peak = PeakMemory()

        def deploy(action: str, workload: Workload) -> None:
            peak.run(cluster, [program, action], deployers.step(action, workload))

        seconds = Workload(cluster, count).time_phases(deploy)
        return seconds | dict(zip(MEMORY, [peak.own, peak.with_children], strict=True))

    times: dict[str, Row] = {}
    peaks: dict[str, Row] = {}
    with new_cluster() as cluster:
        warm_up(cluster, mixins(bench).values())
        for count in (applications(bench), 10 * applications(bench)):
            title = f"{5 * count:,} objects"
            seconds = bench.medians(bench.mixins, partial(life, count))
            megabytes = {label: {column: row.pop(column) for column in MEMORY} for label, row in seconds.items()}
            times[title], peaks[title] = seconds[MIXIN], megabytes[MIXIN]
            bench.report.compare(f"Peak memory at {title}", megabytes)
    bench.report.compare(title, seconds)
    few, many = times.values()
    print_figures("Growth", times | {"**Times as long**": ratio(many, few)})
    print_figures("Peak memory in MB", peaks)
