"""Measurements of the planner's choices and estimates, and of filter columns."""

import json
import struct
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
from data import WrongAnswerError
from results import Figure, Result, Row
from server import Statement
from table import TENANTS, Index, Table
from timing import ALL, Timing, by_sql, measure, run

SWEEP_QUERIES = 3
SHARES = (0.0001, 0.001, 0.01, 0.1, 0.5, 1)


def tenants(table: Table) -> Iterator[Result]:
    sql = f"SELECT id FROM {table.name} WHERE tenant = $2::int ORDER BY {table.distance} LIMIT 10"
    parameters = [[*q, struct.pack(">i", i % TENANTS)] for i, q in enumerate(table.queries)]

    def timed(index: Index) -> Figure:
        table.expose(index)
        timing = measure(by_sql(table, sql, parameters), ALL, index)
        for query, ids in enumerate(timing.answers):
            own = table.truth.to(query, np.s_[query % TENANTS :: TENANTS])
            table.truth.check_distances(query, ids, np.sort(own)[:10])
        return timing.figure()

    ours = table.index("tenant_metric", f"metric (tenant, v {table.spec.opclass})")
    btree = table.index("tenant", "btree (tenant)")
    yield Row(f"top 10 of one tenant in {TENANTS:,}", timed(ours), {"btree and sort": timed(btree)})


def time_plan(table: Table, sql: str, indexes: list[Index], *disabled: str) -> Timing:
    table.expose(*indexes, prewarm=False)
    with ExitStack() as stack:
        for method in disabled:
            stack.enter_context(table.client.setting(f"enable_{method}", "off"))
        # Each pass is prepared anew, so that every query is planned for its own value.
        passes: list[Timing] = []
        while len(passes) < 7 and sum(sum(timing.seconds) for timing in passes) < 0.1:
            passes.append(run(by_sql(table, sql, table.queries), SWEEP_QUERIES, 0, SWEEP_QUERIES))
    return min(passes, key=lambda timing: sum(timing.seconds))


def regret(table: Table, sql: str, metric: Index) -> float:
    """The chosen plan's time over the best forced plan's. All must agree with the scan."""
    scan = time_plan(table, sql, [])
    chosen = time_plan(table, sql, [metric])
    forced = [time_plan(table, sql, [metric], "seqscan", "bitmapscan")]
    counts = "count(" in sql
    if counts:
        forced.append(time_plan(table, sql, [metric], "seqscan", "indexscan"))
    for timing in (chosen, *forced):
        for query, (found, expected) in enumerate(zip(timing.answers, scan.answers, strict=True)):
            if not counts:
                table.truth.check_distances(query, found, table.truth.to(query, expected))
            elif found != expected:
                raise WrongAnswerError(f"{sql} gave {found}, and the scan {expected}")
    return sum(chosen.seconds) / min(sum(timing.seconds) for timing in (scan, *forced))


def plans(table: Table) -> Iterator[Result]:
    metric = table.ours()
    table.expose(metric)
    select, order = f"SELECT id FROM {table.name}", f"ORDER BY {table.distance} LIMIT"
    count = f"SELECT count(id) FROM {table.name} WHERE {table.distance} <="
    sample = np.hstack([table.truth.to(q, np.s_[:50_000]) for q in range(SWEEP_QUERIES)])
    radii = {f"{100 * share:g}% of rows": np.quantile(sample, share) for share in SHARES}
    sweeps = {
        "radii": {name: f"{count} {r:g}" for name, r in ({"no rows": 0} | radii).items()},
        "limits": {f"LIMIT {10**power:,}": f"{select} {order} {10**power}" for power in range(5)},
    }
    for name, points in sweeps.items():
        worst, at = max((regret(table, sql, metric), at) for at, sql in points.items())
        yield Row(f"plan chosen, worst of {name}", Figure(worst, "× the best plan", note=at))


def estimates(table: Table) -> Iterator[Result]:
    """Each query gets a radius that holds 1, 10, 100 or 1,000 rows, in turn."""
    table.expose(table.ours())
    truth, good = table.truth, []
    for query, parameters in enumerate(table.queries):
        radius = truth.radius_holding(query, 10 ** (query % 4))
        sql = (
            f"EXPLAIN (FORMAT json) SELECT id FROM {table.name} WHERE {table.distance} <= {radius}"
        )
        _, result = Statement(table.client, sql)(parameters)
        estimate = json.loads(result.get_value(0, 0) or b"")[0]["Plan"]["Plan Rows"]
        good.append(0.1 <= estimate / max(1, truth.count_within(query, radius)) <= 10)
    yield Row("range estimates within 10×", Figure(100 * float(np.mean(good)), "% of queries"))
