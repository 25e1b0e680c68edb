"""The plots of docs/benchmarks.md, with a panel for each set."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from results import Curve, Result, Results, Row

PANELS_A_ROW = 3


def finish_recall(axes: Axes, found: list[Result]) -> None:
    for row in found:
        if isinstance(row, Row) and row.work == "top 10":
            for name, peer in row.peers.items():
                if name != "HNSW":
                    axes.plot(peer.recall or 1, peer.value, "s", label=name)
    axes.set(xlabel="recall of the top 10", ylabel="median latency (ms)", yscale="log")


def finish_pruning(axes: Axes, _: list[Result]) -> None:
    axes.set(xlabel="byte columns of code resolved", ylabel="rows pruned (%)")


@dataclass(frozen=True)
class Plot:
    caption: str
    sets: tuple[str, ...]
    finish: Callable[[Axes, list[Result]], None]

    def draw(self, plot: str, results: Results, docs: Path) -> bool:
        """Leaves the old file, and returns false, unless every panel has figures."""
        panels = {
            label: [c for c in results.of(label) if isinstance(c, Curve) and c.plot == plot]
            for label in self.sets
        }
        if not all(panels.values()):
            return False
        across, down = min(len(panels), PANELS_A_ROW), -(-len(panels) // PANELS_A_ROW)
        figure = Figure(figsize=(3.8 * across, 3.2 * down + 0.4), layout="constrained")
        for number, (label, curves) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, number, title=label)
            for curve in curves:
                axes.plot(*zip(*curve.points, strict=True), "o-", label=curve.name)
            self.finish(axes, results.of(label))
            axes.grid(alpha=0.3)
        handles, names = figure.axes[0].get_legend_handles_labels()
        figure.legend(handles, names, loc="outside lower center", ncols=len(names))
        with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": plot}):
            file = docs / f"benchmarks-{plot}.svg"
            figure.savefig(file, metadata={"Date": None, "Creator": None})
        return True


# Each is named after the measurement that gives its curves.
PLOTS = {
    "recall": Plot(
        "Latency against recall, beside the peers",
        ("sift", "fashion", "lsa", "minilm", "mpnet"),
        finish_recall,
    ),
    "pruning": Plot(
        "Rows ruled out as more bytes of their codes are read",
        ("clustered", "aloi"),
        finish_pruning,
    ),
}
