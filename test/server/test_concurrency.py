"""Writers, readers, cursors and VACUUM at once."""

from pathlib import Path

import psycopg
import pytest
from classes import CASE, available_cases, for_cases
from table import Table, create_all
from traffic import Traffic, check, read, read_many, vacuum, write


def test_every_class_under_traffic(db, rng, effort):
    tables = create_all(db, available_cases(db), rng)
    with Traffic(db, tables, rng, [write, write, vacuum, read, read]) as traffic:
        traffic.wait_for(read, effort(400, 200_000))
    for table in tables:
        table.check()


@for_cases("words", "l2", "l2_filtered", "hashes")
def test_one_index_under_traffic(db, case, rng, effort):
    table = Table.create(db, case, rng)
    db.execute(Path(__file__).with_name("compare_many.sql").read_text())
    jobs = [write, write, vacuum, check, read, read_many, read_many]
    with Traffic(db, [table], rng, jobs) as traffic:
        traffic.wait_for(write, 40)
        traffic.wait_for(read, 100)
        traffic.wait_for(read_many, effort(300, 200_000))
    table.verify()


@for_cases("words", "hashes")
def test_vacuum_races_with_restructuring(db, case, rng, effort):
    """VACUUM lets writers in only if there are many regions. They copy dead rows behind it."""
    table = Table.create(db, case, rng, rows=20_000)
    db.execute("SET vacuum_cost_delay = '1ms'; SET vacuum_cost_limit = 10")

    def load(table):
        table.insert(500)

    for _ in range(effort(2, 100)):
        table.delete(1 - 15_000 / db.value(f"SELECT count(*) FROM {table.name}"))
        with Traffic(db, [table], rng, [load, read]):
            table.vacuum()
        table.insert(5000)  # these take the dead rows' addresses
        table.verify(1)


@for_cases("words", "l2", "l2_filtered", "l2_wide", "user_haversine")
def test_cursors_outlive_the_pages_they_started_on(db, case, rng, effort):
    table = Table.create(db, case, rng, rows=case.rows)
    with db.another() as other:
        writer = table.through(other)

        def churn():
            writer.vacuum()
            writer.insert(case.rows // 5)

        for _ in range(effort(1, 20)):
            # Rows that die before the snapshot can be vacuumed while the cursors are open.
            writer.delete(0.5)
            table.compare_cursors(churn)
    table.check()


@for_cases("words", "l2_filtered")
def test_concurrent_builds(db, case, rng, effort):
    table = Table.create(db, case, rng, rows=case.rows, indexed=False)
    with Traffic(db, [table], rng, [write, write]) as traffic:
        for _ in range(effort(2, 100)):
            traffic.wait_for(write, 2)
            db.execute(table.index_definition("CONCURRENTLY"))
            table.verify(1)
            db.execute(f"REINDEX INDEX CONCURRENTLY {table.index}")
            table.verify(1)
            db.execute(f"DROP INDEX CONCURRENTLY {table.index}")


def test_serializable_sees_write_skew(db, rng):
    table = Table.create(db, CASE["words"], rng, rows=500)
    lookalikes = "SELECT id FROM words WHERE v <~~> 'zzzzzzzz' <= 1"
    with db.another() as other:
        for connection in (db, other):
            connection.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
            assert table.through(connection).by_index(lookalikes) == []
        db.execute("INSERT INTO words (v) VALUES ('zzzzzzzy')")
        other.execute("INSERT INTO words (v) VALUES ('yzzzzzzz')")
        db.execute("COMMIT")
        with pytest.raises(psycopg.errors.SerializationFailure):
            other.execute("COMMIT")
    table.verify()
