"""Measurements of inserts and vacuum, on scratch copies of a table."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace

import peers
from results import Figure, Result, Row
from table import Index, Table
from timing import in_turns, ranges, top

MOST_INSERTS = 20_000
WORKS = ("inserts", "WAL of inserts", "slowest insert", "vacuum after 10% deleted")


def insert(source: Table, target: Table, first_id: int) -> list[Figure]:
    """One INSERT a row, from a loop in the server so that each is timed without a round trip."""
    client = target.client
    client.run(f"""
        CREATE OR REPLACE FUNCTION pg_temp.insert_each(OUT total float8, OUT slowest float8)
        LANGUAGE plpgsql AS $$
        DECLARE r record; start timestamptz; took float8;
        BEGIN
          total := 0;
          FOR r IN SELECT * FROM {source.name} WHERE id >= {first_id} LOOP
            start := clock_timestamp();
            INSERT INTO {target.name} VALUES (r.id, r.tenant, r.v);
            took := date_part('epoch', clock_timestamp() - start);
            total := total + took;
            slowest := greatest(slowest, took);
          END LOOP;
        END $$""")
    start = client.value("SELECT pg_current_wal_insert_lsn()")
    total, slowest = client.execute("SELECT * FROM pg_temp.insert_each()").fetchall()[0]
    wal = float(client.value(f"SELECT pg_current_wal_insert_lsn() - '{start}'"))
    count = source.rows - first_id
    return [
        Figure(count / total, "rows/s"),
        Figure(wal / count, "bytes a row"),
        Figure(1000 * slowest, "ms"),
    ]


def churn(table: Table, make: Callable[[Table], Index | None], *, ours: bool) -> list[Figure]:
    """Indexes most of the rows, inserts the rest, deletes a tenth and vacuums."""
    client = table.client
    kept = table.rows - min(table.rows // 10, MOST_INSERTS)
    scratch = table.copy(kept)
    if index := make(scratch):
        scratch.expose(index)
    figures = insert(table, scratch, kept)
    client.run(f"DELETE FROM {scratch.name} WHERE id % 10 = 0")
    figures.append(Figure(client.run(f"VACUUM (INDEX_CLEANUP on) {scratch.name}"), "s"))
    if ours:
        # With the deleted rows put back, the true answers are the whole table's.
        client.run(f"INSERT INTO {scratch.name} SELECT * FROM {table.name} WHERE id % 10 = 0")
        top(scratch, 10).ours()
    scratch.drop()
    return figures


def hnsw_churn(table: Table) -> list[Figure]:
    """Takes minutes, so its figures are kept with the table's HNSW index."""
    index = peers.indexes(table)[peers.HNSW]
    if table.options.redo_peers or "churn" not in index.notes():
        figures = churn(table, lambda scratch: peers.indexes(scratch)[peers.HNSW], ours=False)
        index.note(churn=[asdict(figure) for figure in figures])
    return [Figure(**figure) for figure in index.notes()["churn"]]


def writes(table: Table) -> Iterator[Result]:
    ours = churn(table, Table.ours, ours=True)
    others = {"no index": churn(table, lambda _: None, ours=False)} if table.peers else {}
    if "hnsw" in table.peers:
        others[peers.HNSW] = hnsw_churn(table)
    for i, work in enumerate(WORKS):
        yield Row(work, ours[i], {name: figures[i] for name, figures in others.items()})


def fill(table: Table) -> Iterator[Result]:
    """An index created on an empty table and filled by inserts, against a fresh build."""
    scratch = table.copy(0)
    index = scratch.ours()
    scratch.expose(index)
    for work, figure in zip(WORKS, insert(table, scratch, 0), strict=False):
        yield Row(f"filled from empty: {work}", figure)
    table.client.run(f"VACUUM (ANALYZE, INDEX_CLEANUP off) {scratch.name}")
    scratch.prewarm()
    yield Row("filled from empty: size", index.size(), {"fresh build": table.ours().size()})
    for fresh in (top(table, 10), *ranges(table)):
        filled, built = in_turns(replace(fresh, table=scratch), fresh)
        yield Row(f"filled from empty: {fresh.name}", filled, {"fresh build": built})
    scratch.drop()
