"""Measured figures, kept as JSON between runs."""

import json
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

HIGHER_IS_BETTER = ("rows/s", "queries/s", "recall", "% of queries")


def today() -> str:
    return str(date.today())


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass
class Figure:
    value: float
    unit: str
    p95: float | None = None
    recall: float | None = None
    note: str = ""
    date: str = field(default_factory=today)

    def __str__(self) -> str:
        details = [
            "" if self.p95 is None else f"p95 {rounded(self.p95)}",
            "" if self.recall is None else f"recall {self.recall:.3f}",
            self.note,
        ]
        aside = ", ".join(filter(None, details))
        amount = f"{self.value:.4f}" if self.unit == "recall" else rounded(self.value)
        return f"{amount} {self.unit}" + (f" ({aside})" if aside else "")

    def lead_over(self, peer: "Figure") -> float:
        ratio = self.value / peer.value
        return ratio if self.unit in HIGHER_IS_BETTER else 1 / ratio


@dataclass
class Row:
    """Our figure for some work, with the peers' from the same run."""

    work: str
    ours: Figure
    peers: dict[str, Figure] = field(default_factory=dict)
    machine: str = ""  # and the versions of the software


@dataclass
class Curve:
    plot: str
    name: str
    points: list[tuple[float, float]]


Result = Row | Curve


class Results:
    """By set and measurement. Running a measurement again replaces all that it gave before."""

    def __init__(self, file: Path) -> None:
        self.file = file
        stored = json.loads(file.read_text()) if file.exists() else {}
        self.sets: dict[str, dict[str, list[Result]]] = {
            label: {measure: [parse(r) for r in found] for measure, found in measures.items()}
            for label, measures in stored.get("sets", {}).items()
        }

    def of(self, label: str) -> list[Result]:
        return [result for found in self.sets.get(label, {}).values() for result in found]

    def row(self, label: str, work: str) -> Row | None:
        return next((r for r in self.of(label) if isinstance(r, Row) and r.work == work), None)

    def put(self, label: str, measure: str, found: list[Result]) -> None:
        self.sets.setdefault(label, {})[measure] = found
        self.file.write_text(json.dumps({"sets": self.sets}, default=asdict, indent=1))


def parse(stored: dict[str, Any]) -> Result:
    if "plot" in stored:
        return Curve(**stored)
    peers = {name: Figure(**figure) for name, figure in stored["peers"].items()}
    return Row(stored["work"], Figure(**stored["ours"]), peers, stored["machine"])
