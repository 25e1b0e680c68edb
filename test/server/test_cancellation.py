"""A cancelled statement keeps its SQLSTATE, and leaves no memory, pin, lock, file or damage."""

import random
import threading
import time
from collections import Counter

import psycopg
import pytest
from classes import for_cases
from cluster import private_bytes, wait_until
from table import INDEX, Table, force


def run_cancelling(db, statement, delay):
    """Whether a cancel request after `delay` seconds caught the statement. Other errors escape."""
    timer = threading.Timer(delay, db.cancel_safe)
    timer.start()
    try:
        db.execute(statement)
        return False
    except psycopg.errors.QueryCanceled:
        return True
    finally:
        timer.cancel()
        timer.join()


def assert_nothing_held(table):
    pins = """SELECT count(*) FROM pg_buffercache
              WHERE pinning_backends > 0 AND relfilenode = pg_relation_filenode(%s)
              AND reldatabase = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    locks = """SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()
               AND relation = %s::regclass AND locktype <> 'relation'"""
    # Background processes pin buffers for a moment. A pin of this connection would stay.
    wait_until(lambda: table.db.value(pins, table.index) == 0, "no buffer is pinned", seconds=10)
    assert table.db.value(locks, table.index) == 0
    assert table.db.temporary_files() == []


def build(table):
    return f"REINDEX INDEX {table.index}"


def parallel_build(table):
    table.ask_for_workers()
    return build(table)


def insert(table):
    return f"INSERT INTO {table.name} (tenant, v) SELECT tenant, v FROM spare"


def scan(table):
    distance = table.distance_between("t.v", "probe.v")
    return f"""SELECT count(*) FROM (SELECT v FROM spare LIMIT 30) probe,
               LATERAL (SELECT id FROM {table.name} t ORDER BY {distance} LIMIT 500) nearest"""


def vacuum(table):
    table.db.execute(insert(table))
    table.delete(0.5)
    return f"VACUUM (INDEX_CLEANUP ON) {table.name}"


@for_cases("words", "l2", "user_haversine")
@pytest.mark.parametrize("prepare", [build, parallel_build, insert, scan, vacuum])
def test_cancel_at_random_moments(db, case, rng, effort, prepare):
    db.execute("CREATE EXTENSION pg_buffercache")
    table = Table.create(db, case, rng, rows=case.rows)
    db.execute(f"CREATE TABLE spare AS TABLE {table.name}")
    if prepare is scan:
        db.execute("SET enable_seqscan = off; SET enable_sort = off")
        assert table.index in str(db.rows(f"EXPLAIN {scan(table)}"))

    # The delays follow the statement's own duration, whatever the machine.
    statement, start = prepare(table), time.monotonic()
    db.execute(statement)
    duration = time.monotonic() - start

    def cancel(times):
        nonlocal duration
        while times > 0:
            statement, delay = prepare(table), rng.uniform(0, duration)
            if prepare is vacuum:
                caught = run_cancelling(db, statement, delay)
                assert_nothing_held(table)
            else:
                # The transaction lives on, so only the savepoint's rollback cleans up.
                db.execute("BEGIN; SAVEPOINT before")
                caught = run_cancelling(db, statement, delay)
                db.execute("ROLLBACK TO before")
                assert_nothing_held(table)
                db.execute("COMMIT")
            times -= caught
            duration *= 1.05 if caught else 0.8
        contexts = "SELECT name, sum(used_bytes) FROM pg_backend_memory_contexts GROUP BY 1"
        return Counter(dict(db.rows(contexts))), private_bytes(db.info.backend_pid)

    in_contexts_before, private_before = cancel(3)
    in_contexts, private = cancel(effort(8, 300))
    growth = in_contexts - in_contexts_before
    # A connection caches the models that it has used, up to a limit.
    cached_models = int(growth.pop("metricdb model", 0))
    assert cached_models < 33 << 20
    assert growth.total() < 256 << 10, growth
    assert private - private_before - 2 * cached_models < 32 << 20
    table.verify()


@for_cases("words", "damerau")
def test_cancel_inside_one_endless_distance(db, case, rng):
    """Left alone, each statement would run for far longer than the test may."""
    table = Table.create(db, case, rng, indexed=False)
    letters = random.Random(1)
    first, second = ("".join(letters.choices("abcdefgh", k=1_000_000)) for _ in range(2))
    table.insert_values([first])
    db.execute(table.index_definition())
    distance = table.distance_between("t.v", f"({table.literal(second)} || '')")
    many = f"""SELECT (SELECT id FROM {table.name} t WHERE id <> -n ORDER BY {distance} LIMIT 1)
               FROM generate_series(1, 1000) n"""
    with pytest.raises(psycopg.errors.QueryCanceled), db.transaction():
        force(db, INDEX)
        db.execute("SET LOCAL statement_timeout = '200ms'")
        db.execute(many)
