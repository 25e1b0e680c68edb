"""Times a batch of queries, in the same way for us and for the peers."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from results import Figure
from server import Statement, integers
from table import Index, IndexUnusedError, Table

WARM_UP_SECONDS = 0.4
TIMED_SECONDS = 1.0

# The fewest queries to time, however slow. A scan's time hardly depends on its query.
FEW, SOME, ALL = 5, 25, 200

Search = Callable[[int], tuple[float, list[int]]]  # a query's number, to its seconds and row ids


@dataclass
class Timing:
    seconds: list[float]
    answers: list[list[int]]

    def figure(self, recall: float | None = None, note: str = "") -> Figure:
        median, p95 = np.percentile(self.seconds, [50, 95]) * 1000
        if len(self.seconds) < ALL:
            note = ", ".join(filter(None, [note, f"{len(self.seconds)} queries"]))
        return Figure(float(median), "ms", float(p95), recall, note)


def run(search: Search, count: int, budget: float, fewest: int) -> Timing:
    timing = Timing([], [])
    for query in range(count):
        if query >= fewest and sum(timing.seconds) > budget:
            break
        seconds, ids = search(query)
        timing.seconds.append(seconds)
        timing.answers.append(ids)
    return timing


def measure(search: Search, fewest: int, index: Index | None = None) -> Timing:
    """Warms up, then times."""
    for budget, at_least in (WARM_UP_SECONDS, 1), (TIMED_SECONDS, fewest):
        before = index.scans() if index else 0
        timing = run(search, ALL, budget, at_least)
        if index:
            index.confirm(before, len(timing.answers))
    return timing


def by_sql(table: Table, sql: str, parameters: Sequence[list[bytes]]) -> Search:
    statement = Statement(table.client, sql)

    def search(query: int) -> tuple[float, list[int]]:
        seconds, result = statement(parameters[query])
        return seconds, integers(result)

    return search


@dataclass(frozen=True)
class Work:
    """A top-k query if it has a `k`, and otherwise a range query with a radius for each query."""

    table: Table
    name: str
    k: int = 0
    radii: Sequence[float] = ()

    @property
    def parameters(self) -> list[list[bytes]]:
        if self.k or self.table.spec.radii:
            return self.table.queries
        pairs = zip(self.table.queries, self.radii, strict=True)
        return [[*query, struct.pack(">d", radius)] for query, radius in pairs]

    def sql(self, distance: str = "", where: str = "true") -> str:
        select = f"SELECT id FROM {self.table.name} WHERE {where}"
        distance = distance or self.table.distance
        if self.k:
            return f"{select} ORDER BY {distance} LIMIT {self.k}"
        radius = self.radii[0] if self.table.spec.radii else "$2::float8"
        return f"{select} AND {distance} <= {radius}"

    def time(self, sql: str, fewest: int, index: Index | None = None) -> Timing:
        """With that index alone, which must serve every query, or else with none."""
        self.table.expose(*([index] if index else []))
        return measure(by_sql(self.table, sql, self.parameters), fewest, index)

    def check(self, timing: Timing) -> None:
        for query, ids in enumerate(timing.answers):
            if self.k:
                self.table.truth.check_nearest(query, ids, self.k)
            else:
                self.table.truth.check_within(query, ids, self.radii[query])

    def recall(self, timing: Timing) -> float:
        truth, answers = self.table.truth, list(enumerate(timing.answers))
        if self.k:
            return float(np.mean([truth.recall(query, ids, self.k) for query, ids in answers]))
        wanted = sum(truth.count_within(query, self.radii[query]) for query, _ in answers)
        return sum(len(ids) for _, ids in answers) / wanted if wanted else 1.0

    def ours(self) -> Figure:
        """Checked against brute force. Says so if the planner preferred a sequential scan."""
        index, note = self.table.ours(), ""
        try:
            timing = self.time(self.sql(), ALL if self.k <= 10 else SOME, index)
        except IndexUnusedError:
            with self.table.client.setting("enable_seqscan", "off"):
                timing, note = self.time(self.sql(), SOME, index), "index forced"
        self.check(timing)
        return timing.figure(note=note)


def in_turns(first: Work, second: Work) -> list[Figure]:
    """Two of our own figures differ by less than timings drift, so each is the middle of five."""
    rounds = [(first.ours(), second.ours()) for _ in range(5)]
    return [sorted(own, key=lambda figure: figure.value)[2] for own in zip(*rounds, strict=True)]


def top(table: Table, k: int) -> Work:
    return Work(table, f"top {k:,}", k)


def ranges(table: Table) -> list[Work]:
    count = len(table.queries)
    if table.spec.radii:
        return [Work(table, f"within {r}", radii=[r] * count) for r in table.spec.radii]
    radii = [table.truth.radius_holding(query, 10) for query in range(count)]
    return [Work(table, "range of 10 rows", radii=radii)]
