"""Crashes, full disks and standbys."""

import os
import signal
import time

import psycopg
import pytest
from classes import CASE, available_cases, for_cases
from cluster import wait_until
from table import Table, create_all
from traffic import Traffic, read, vacuum, write


def checkpoint(table):
    table.db.execute("CHECKPOINT")
    time.sleep(0.3)


def crash(cluster, traffic, rng):
    """Kills a busy backend, whereupon the postmaster ends the others wherever they are."""
    traffic.server_will_crash = True
    os.kill(rng.choice(traffic.clients).pid, signal.SIGKILL)
    for client in traffic.clients:
        client.join()
    cluster.wait_until_ready()


def test_kills_at_random_moments(new_cluster, rng, effort):
    # Small buffers send pages to disk in any order.
    cluster = new_cluster(shared_buffers="2MB", wal_writer_delay="1ms")
    with cluster.connect() as db:
        tables = create_all(db, available_cases(db), rng)
    kills = effort(5, 200)
    for kill in range(kills):
        busy = tables[kill % 5 :: 5]
        jobs = [write, write, write, vacuum, checkpoint]
        with cluster.connect() as db, Traffic(db, busy, rng, jobs) as traffic:
            traffic.wait_for(write, rng.randint(20, 40))
            time.sleep(rng.uniform(0, 0.02))
            crash(cluster, traffic, rng)
        with cluster.connect() as db:
            for table in busy:
                table.through(db).verify(1)
    assert cluster.log.read_text().count("automatic recovery in progress") == kills


@pytest.mark.parametrize("wal_level", ["minimal", "replica"])
def test_build_and_commits_survive_a_crash(new_cluster, rng, wal_level):
    cluster = new_cluster(wal_level=wal_level, max_wal_senders=0, wal_skip_threshold=0)
    with cluster.connect() as db:
        with db.transaction():
            table = Table.create(db, CASE["l2"], rng, rows=2000)
            table.insert(1000)
        table.insert(1000)
        unlogged = Table.create(db, CASE["words"], rng, rows=2000, persistence="UNLOGGED")
        unlogged.insert(100)
    cluster.stop(cleanly=False)
    cluster.start()

    with cluster.connect() as db:
        table, unlogged = table.through(db), unlogged.through(db)
        assert len(table.compare(table.nearest())) == 4000
        table.verify()
        assert unlogged.compare(unlogged.nearest()) == []
        unlogged.insert(2000)
        unlogged.verify()


def test_vacuum_finishes_when_the_index_cannot_grow(new_cluster):
    with new_cluster().connect() as db:
        db.execute("""
            CREATE TABLE wide (id int, v real[]);
            INSERT INTO wide SELECT i, array_fill(i, ARRAY[1000]) FROM generate_series(1, 4500) i;
            CREATE INDEX ON wide USING metric (v beyond_l2_ops)""")
        db.execute("DELETE FROM wide WHERE id % 2 = 0")
        size = db.value("SELECT pg_relation_size('wide_v_idx')")
        assert size > 16 << 20, "the limit must leave room for a WAL segment"
        limit = f"prlimit --pid {db.info.backend_pid} --fsize={size}"
        db.execute("COPY (SELECT WHERE false) TO PROGRAM %s", [limit])
        notices = db.record_notices()
        db.execute("VACUUM wide")
        assert [(severity, text.split(' "')[0]) for severity, text, _ in notices] == [
            ("WARNING", "could not compact metric index")
        ]
        assert db.value("SELECT reltuples FROM pg_class WHERE relname = 'wide'") == 2250
        with pytest.raises(psycopg.Error, match="could not extend"):
            db.execute("INSERT INTO wide SELECT * FROM wide")

        with db.another() as unlimited:
            free_pages = "SELECT free_pages FROM metric_index_info('wide_v_idx')"
            unlimited.execute("SELECT metric_index_check('wide_v_idx')")
            before = unlimited.value(free_pages)
            unlimited.execute("VACUUM wide")
            assert unlimited.value(free_pages) > before


def catch_up(primary_db, standby_db):
    # A commit that has written something flushes whatever came before it.
    primary_db.execute("SELECT pg_logical_emit_message(true, 'test', '')")
    position = primary_db.value("SELECT pg_current_wal_flush_lsn()")
    wait_until(
        lambda: standby_db.value("SELECT pg_last_wal_replay_lsn() >= %s", position),
        "the standby catches up",
    )


@pytest.fixture
def replicated(new_cluster):
    """Connections to a primary and to a standby that checks each page that it replays."""
    primary = new_cluster(wal_consistency_checking="generic", wal_keep_size="1GB")
    # Replay waits for queries that need the table's old rows, so no error is excusable.
    standby = new_cluster(standby_of=primary, max_standby_streaming_delay=-1)
    with primary.connect() as primary_db, standby.connect() as standby_db:
        yield primary_db, standby_db


def test_standby_agrees_with_its_primary(replicated, rng, effort):
    primary, standby = replicated
    tables = create_all(primary, available_cases(primary), rng)
    with Traffic(primary, tables, rng, [write, write, vacuum]) as traffic:
        traffic.wait_for(write, effort(60, 3000))
    catch_up(primary, standby)

    for table in tables:
        query = table.nearest()
        query.assert_same(table.through(standby).compare(query), table.expected(query))
        table.through(standby).check()

    standby.execute("SELECT pg_promote()")
    for table in tables:
        table.through(standby).change()
        table.through(standby).check()


@for_cases("words", "l2")
def test_standby_reads_under_traffic(replicated, case, rng, effort):
    primary, standby = replicated
    table = Table.create(primary, case, rng, rows=case.rows)
    catch_up(primary, standby)

    with (
        Traffic(primary, [table], rng, [write, vacuum]) as writers,
        Traffic(standby, [table], rng, [read, read]) as readers,
    ):
        writers.wait_for(write, 20)
        readers.wait_for(read, effort(100, 30_000))


@for_cases("words", "l2")
def test_standby_cursor_while_the_primary_reuses_pages(replicated, case, rng):
    primary, standby = replicated
    table = Table.create(primary, case, rng, rows=case.rows)
    catch_up(primary, standby)

    def grow():
        table.insert(case.rows)
        catch_up(primary, standby)

    table.through(standby).compare_cursors(grow)


def test_a_new_dimension_ends_standby_snapshots_that_see_the_old_rows(new_cluster, rng):
    primary_cluster = new_cluster()
    standby_cluster = new_cluster(standby_of=primary_cluster, max_standby_streaming_delay=0)
    with primary_cluster.connect() as primary, standby_cluster.connect() as standby:
        table = Table.create(primary, CASE["l2"], rng, rows=5)
        catch_up(primary, standby)
        with standby.another() as reader:
            reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            table.delete(1)
            catch_up(primary, standby)
            assert len(table.through(reader).compare(table.nearest())) == 5
            table.insert_values(["{1,2}"])
            catch_up(primary, standby)
            with pytest.raises(psycopg.OperationalError):
                reader.execute("SELECT 1")
        assert "conflict with recovery" in standby_cluster.log.read_text()
        table.through(standby).check()
