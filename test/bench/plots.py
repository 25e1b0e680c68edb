"""The plots of docs/benchmarks.md, with a panel for each set."""

from collections.abc import Callable, Iterator
from pathlib import Path

import matplotlib as mpl
from catalog import SETS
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


PLOTS: dict[str, tuple[str, Callable[[Axes, list[Result]], None]]] = {
    "recall": ("Latency against recall, beside the peers", finish_recall),
    "pruning": (
        "Rows pruned by the boxes, then by each level of columns, for each splits",
        finish_pruning,
    ),
}


def draw(results: Results, docs: Path) -> Iterator[tuple[str, str]]:
    """Gives the caption and file name of each plot that has figures."""
    for plot, (caption, finish) in PLOTS.items():
        panels = {
            label: curves
            for label in SETS
            if (curves := [c for c in results.of(label) if isinstance(c, Curve) and c.plot == plot])
        }
        if not panels:
            continue
        across, down = min(len(panels), PANELS_A_ROW), -(-len(panels) // PANELS_A_ROW)
        figure = Figure(figsize=(3.8 * across, 3.2 * down + 0.4), layout="constrained")
        for number, (label, curves) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, number, title=label)
            for curve in curves:
                axes.plot(*zip(*curve.points, strict=True), "o-", label=curve.name)
            finish(axes, results.of(label))
            axes.grid(alpha=0.3)
        handles, names = figure.axes[0].get_legend_handles_labels()
        figure.legend(handles, names, loc="outside lower center", ncols=len(names))
        file = f"benchmarks-{plot}.svg"
        with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": plot}):
            figure.savefig(docs / file, metadata={"Date": None, "Creator": None})
        yield caption, file
