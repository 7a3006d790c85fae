"""Figures as Markdown tables, and the targets that they meet or miss."""

from collections.abc import Mapping
from dataclasses import dataclass, field

MIXIN, BASELINE = "This mixin", "The baseline"
MOST_OVER_BASELINE = 1.15

Row = dict[str, float]
"""Figures by column."""


def ratio(numerator: Row, denominator: Row) -> Row:
    return {column: figure / denominator[column] for column, figure in numerator.items()}


def print_table(heading: list[str], rows: list[list[str]]) -> None:
    lines = [f"| {' | '.join(cells)} |" for cells in [heading, *rows]]
    lines.insert(1, "|" + "---|" * len(heading))
    print("\n".join(lines), end="\n\n", flush=True)


def print_figures(title: str, rows: Mapping[str, Row]) -> None:
    """A row whose label is in bold holds ratios, which are in bold too."""
    columns = list(next(iter(rows.values())))
    lines = []
    for label, row in rows.items():
        mark = "**" if label.startswith("**") else ""
        lines.append([label, *(f"{mark}{row[column]:.2f}{mark}" for column in columns)])
    print_table([title, *columns], lines)


@dataclass
class Report:
    """What is printed last, because it sums up all parts."""

    targets: list[list[str]] = field(default_factory=list)
    comparisons: list[tuple[str, float, float]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def at_most(self, name: str, figure: float, limit: float) -> None:
        self.target(name, f"at most {limit:g}", f"{figure:.2f}", figure <= limit)

    def at_least(self, name: str, figure: float, limit: float) -> None:
        self.target(name, f"at least {limit:g}", f"{figure:.2f}", figure >= limit)

    def target(self, name: str, wanted: str, found: str, is_met: bool) -> None:
        self.targets.append([name, wanted, found, "met" if is_met else "**missed**"])

    def compare(self, title: str, rows: Mapping[str, Row]) -> None:
        """Sets the mixin's row against the baseline's, if there is one. Less is better."""
        for column, figure in rows.get(BASELINE, {}).items():
            self.comparisons.append((f"{title}: {column}", figure, rows[MIXIN][column]))

    def notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)

    def print_summary(self) -> None:
        if self.comparisons:
            lines = []
            for name, baseline, ours in self.comparisons:
                mark = "**" if ours / baseline > MOST_OVER_BASELINE else ""
                lines.append([name, f"{baseline:.2f}", f"{ours:.2f}", f"{mark}{ours / baseline:.2f}{mark}"])
            print_table(["Against the baseline", BASELINE, MIXIN, "Ratio"], lines)
            worst = max(ours / baseline for _, baseline, ours in self.comparisons)
            self.at_most("The worst ratio to the baseline", worst, MOST_OVER_BASELINE)
        if self.targets:
            print_table(["Target", "Wanted", "Measured", "Result"], self.targets)
        for text in self.notices:
            print(f"- {text}")
