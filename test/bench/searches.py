"""Measurements of building an index and of querying it."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import peers
from data import WrongAnswerError, slack
from results import Curve, Figure, Result, Row
from server import Client, Statement, integers
from table import Index, Table
from timing import ALL, Timing, Work, by_sql, in_turns, ranges, top

RECALLS = (0.9, 0.95, 0.99)
RECALL_LIMITS = (1, 3, 10, 30, 100)


def build(table: Table) -> Iterator[Result]:
    table.define_metric()
    function = table.spec.distance.function
    calls = f"pg_stat_get_function_calls('{function}'::regproc)"
    before = table.client.statistic(calls) if function else 0
    with table.client.setting("track_functions", "'all'"):
        index = table.ours(rebuild=True)
    others = peers.indexes(table, rebuild=table.options.redo_peers)
    yield Row("build", index.build_time(), {n: peer.build_time() for n, peer in others.items()})
    yield Row("size", index.size(), {n: peer.size() for n, peer in others.items()})
    if function:
        made = table.client.statistic(calls) - before
        yield Row("build, distance calls", Figure(made / table.rows, "calls a row"))


def last_scans(work: Work, index: Index) -> Iterator[dict[str, Any]]:
    """Runs each query on the index, checks its answer, and gives its counters."""
    table, timing = work.table, Timing([], [])
    table.expose(index)
    before = index.scans()
    with table.client.setting("enable_seqscan", "off"):
        search = by_sql(table, work.sql(), work.parameters)
        for query in range(len(table.queries)):
            timing.answers.append(search(query)[1])
            yield table.client.value("SELECT to_jsonb(s) FROM metric_last_scan() s")
    index.confirm(before, len(table.queries))
    work.check(timing)


def compared(work: Work) -> Iterator[Row]:
    table = work.table
    yield Row(work.name, work.ours(), peers.time_peers(work, scans_only=work.k not in (0, 10)))
    if table.spec.distance.definition:
        calls = np.mean([scan["distance_calls"] for scan in last_scans(work, table.ours())])
        figure = Figure(calls, "calls") if work.k else Figure(100 * calls / table.rows, "% of rows")
        yield Row(f"{work.name}, distance calls", figure)


def top10(table: Table) -> Iterator[Result]:
    yield from compared(top(table, 10))


def limits(table: Table) -> Iterator[Result]:
    for k in (1, 1_000):
        yield from compared(top(table, k))


def within(table: Table) -> Iterator[Result]:
    for work in ranges(table):
        for row in compared(work):
            if row.work == work.name and not table.spec.radii:
                row.ours, row.peers["our top 10"] = in_turns(work, top(table, 10))
            yield row


def counters(table: Table) -> Iterator[Result]:
    """The mean of each counter of metric_last_scan(), for whoever is tuning."""
    for work in (top(table, 10), *ranges(table)):
        scans = list(last_scans(work, table.ours()))
        for name, first in scans[0].items():
            if isinstance(first, int) and (mean := np.mean([scan[name] for scan in scans])):
                yield Row(work.name, Figure(mean, name))


def join(table: Table) -> Iterator[Result]:
    """One statement that joins all the queries to the rows near them."""
    work, client, column = ranges(table)[0], table.client, table.spec.column
    client.run(f"CREATE TEMP TABLE probes (id int, v {column.type}, radius float8)")
    for number, (query, radius) in enumerate(zip(table.queries, work.radii, strict=True)):
        Statement(client, f"INSERT INTO probes VALUES ({number}, $1, {radius})")(query)
    client.run("ANALYZE probes")
    index = table.ours()
    table.expose(index)
    before = index.scans()
    near = f"{table.spec.distance.between('t.v', 'p.v')} <= p.radius"
    statement = Statement(client, f"SELECT p.id, t.id FROM probes p JOIN {table.name} t ON {near}")
    seconds, result = min((statement([]) for _ in range(2)), key=lambda run: run[0])
    client.run("DROP TABLE probes")
    index.confirm(before, 2 * len(table.queries))
    probes, ids = np.array(integers(result, 0)), np.array(integers(result, 1))
    work.check(Timing([], [ids[probes == query].tolist() for query in range(len(table.queries))]))
    yield Row(f"join, {work.name}", Figure(1000 * seconds / len(table.queries), "ms a probe"))


def approximate(work: Work, setting: float) -> Figure:
    table = work.table
    client = table.client
    with client.setting("metricdb.recall", setting), client.setting("enable_seqscan", "off"):
        timing = work.time(work.sql(), ALL, table.ours())
    for query, ids in enumerate(timing.answers):
        found = table.truth.to(query, ids)
        if len(set(ids)) != work.k or any(np.diff(found) < -slack(found[1:])):
            raise WrongAnswerError(f"query {query} did not find {work.k} rows in order: {found}")
    return timing.figure(work.recall(timing))


def recall(table: Table) -> Iterator[Result]:
    exact = top(table, 10).ours()
    others = dict(peers.hnsw(top(table, 10))) if "hnsw" in table.peers else {}
    points = []
    for setting in RECALLS:
        figures = {k: approximate(top(table, k), setting) for k in RECALL_LIMITS}
        lowest, k = min((figure.recall or 0, k) for k, figure in figures.items())
        points.append((figures[10].recall or 0, figures[10].value))
        if setting == peers.WANTED_RECALL:
            yield Row(f"top 10 at recall {setting}", figures[10], others | {"exact": exact})
        yield Row(f"recall {setting}, worst k", Figure(lowest, "recall", note=f"k = {k}"))
    if others:
        yield Curve("recall", "metricdb", [*points, (1, exact.value)])
        curve = [(figure.recall or 0, figure.value) for _, figure in peers.hnsw_curve(table)]
        yield Curve("recall", peers.HNSW, curve)


def contenders(table: Table) -> Iterator[tuple[str, Index, list[str]]]:
    """Our index, then HNSW's, each exposed in turn, with what a new connection must set for it."""
    found: list[tuple[str, Index, list[str]]] = [("ours", table.ours(), [])]
    if "hnsw" in table.peers:
        setup = [f"SET hnsw.ef_search = {peers.best_ef_search(table)}", "SET enable_seqscan = off"]
        found.append((peers.HNSW, peers.indexes(table)[peers.HNSW], setup))
    for name, index, setup in found:
        table.expose(index)
        yield name, index, setup


def first(table: Table) -> Iterator[Result]:
    """Includes loading the library, parsing and planning, but not connecting."""
    work, figures = top(table, 10), {}
    for name, index, setup in contenders(table):
        timing, before = Timing([], []), index.scans()
        for parameters in table.queries[:20]:
            with table.server.connect(*setup) as client:
                start = time.perf_counter()
                _, result = Statement(client, work.sql())(parameters)
                timing.seconds.append(time.perf_counter() - start)
                timing.answers.append(integers(result))
                client.flush_statistics()
        index.confirm(before, len(timing.answers))
        if name == "ours":
            work.check(timing)
        figures[name] = timing.figure()
    yield Row("top 10, a connection's first", figures.pop("ours"), figures)


def clients(table: Table) -> Iterator[Result]:
    work, figures = top(table, 10), {}
    passes = 3

    def ask(statement: Statement) -> Timing:
        results = [statement(parameters)[1] for parameters in table.queries * passes]
        return Timing([], [integers(result) for result in results[-len(table.queries) :]])

    for name, index, setup in contenders(table):
        before = index.scans()
        with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
            both = [stack.enter_context(table.server.connect(*setup)) for _ in range(2)]
            statements = [Statement(client, work.sql()) for client in both]
            list(pool.map(ask, statements))
            start = time.perf_counter()
            timings = list(pool.map(ask, statements))
            seconds = time.perf_counter() - start
            for client in both:
                client.flush_statistics()
        asked = 2 * passes * len(table.queries)
        index.confirm(before, 2 * asked)
        for timing in timings if name == "ours" else ():
            work.check(timing)
        figures[name] = Figure(asked / seconds, "queries/s")
    yield Row("top 10, two clients", figures.pop("ours"), figures)


def avx2(table: Table) -> Iterator[Result]:
    work = top(table, 10)
    widest = work.ours()
    table.client.run("SHOW metricdb.avx512")  # a SET would also accept an unknown name
    with table.client.setting("metricdb.avx512", "off"):
        yield Row("top 10, AVX2 only", work.ours(), {"all instructions": widest})


def small(table: Table) -> Iterator[Result]:
    for rows in (1_000, 10_000, 100_000):
        if rows < table.rows:
            head = table.head(rows)
            head.load()
            work = top(head, 10)
            yield Row(f"top 10 of {rows:,}", work.ours(), peers.time_peers(work, scans_only=True))


def scale(table: Table) -> Iterator[Result]:
    """A tenth of the rows and then all of them, with little memory for either."""
    buffers = 512 * 1024 if table.spec.column.sized else 16 * 1024

    def restarted(kilobytes: int) -> Client:
        table.server.restart(shared_buffers=f"{kilobytes}kB", maintenance_work_mem="256MB")
        return table.server.connect()

    def measure(rows: int) -> tuple[Figure, ...]:
        with restarted(buffers) as client:
            part = replace(table.head(rows), client=client)
            part.load()
            index = part.ours(rebuild=True)
            return index.build_time(), index.size(), top(part, 10).ours()

    try:
        figures = [measure(table.rows // 10)]
        # The same buffers hold all the codes of a tenth of the rows, but not those of the whole.
        with restarted(buffers // 10) as client:
            tenth = replace(table.head(table.rows // 10), client=client)
            in_proportion = top(tenth, 10).ours()
            tenth.ours().drop()
        figures.append(measure(table.rows))
        with table.server.connect() as client:
            replace(table, client=client).ours().drop()
    finally:
        table.server.restart()
    for work, small, whole in zip(("build", "size", "top 10"), *figures, strict=True):
        others = {"a tenth of the rows": small}
        if work == "top 10":
            others["a tenth of the rows and buffers"] = in_proportion
        yield Row(f"{work}, little memory", whole, others)
