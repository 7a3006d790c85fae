"""The executable's size, and whether it needs any library."""

from .harness import Bench, run
from .report import MIXIN, print_table

MOST_MEGABYTES = 25


def measure(bench: Bench) -> None:
    rows = []
    for label, path in bench.mixins.items():
        megabytes = path.stat().st_size / 1e6
        headers = run(["readelf", "--program-headers", "--dynamic", path])
        linking = "dynamic" if "INTERP" in headers or "NEEDED" in headers else "static"
        rows.append([label, f"{megabytes:.1f}", linking])
        if label == MIXIN:
            bench.report.at_most("The executable's size in MB", megabytes, MOST_MEGABYTES)
            bench.report.target("The executable's linking", "static", linking, linking == "static")
    print_table(["The executable", "Size in MB", "Linking"], rows)
