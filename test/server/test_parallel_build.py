"""Builds with parallel workers."""

from contextlib import contextmanager

import psycopg
import pytest
from classes import CASE, for_cases
from table import Table
from traffic import Traffic, write


@contextmanager
def workers_used(db, expected=True):
    """Workers share temporary files, and the server can report each one that it deletes."""
    messages = []

    def collect(notice):
        messages.append(notice.message_primary)

    db.add_notice_handler(collect)
    db.execute("SET log_temp_files = 0; SET client_min_messages = log")
    yield
    db.execute("RESET log_temp_files; RESET client_min_messages")
    db.remove_notice_handler(collect)
    assert any("fileset" in message for message in messages) == expected


def parallel_table(db, case, rng, rows):
    table = Table.create(db, case, rng, rows=rows, indexed=False)
    table.ask_for_workers()
    return table


@for_cases("words", "dna", "hashes", "word_sets", "l2_filtered", "l2_wide", "user_haversine")
@pytest.mark.parametrize("size", ["empty", "few", "many"])
def test_parallel_build(db, case, rng, effort, size):
    rows = {"empty": 0, "few": 3, "many": effort(2, 20) * case.rows}[size]
    table = parallel_table(db, case, rng, rows)
    table.update(0.1, "note = 1")
    table.delete(0.1)
    with workers_used(db):
        db.execute(table.index_definition())
    table.verify()
    table.change()
    table.vacuum()
    table.verify()


@for_cases("words", "l2_filtered")
def test_concurrently(db, case, rng, effort):
    table = parallel_table(db, case, rng, case.rows)
    with Traffic(db, [table], rng, [write, write]) as traffic:
        traffic.wait_for(write, 2)
        with workers_used(db):
            db.execute(table.index_definition("CONCURRENTLY"))
        for _ in range(effort(1, 50)):
            table.verify(1)
            with workers_used(db):
                db.execute(f"REINDEX INDEX CONCURRENTLY {table.index}")
    table.verify()


def test_no_worker_is_free(db, rng):
    table = parallel_table(db, CASE["words"], rng, 2000)
    db.execute("SET max_parallel_workers = 0")
    with workers_used(db, False):
        db.execute(table.index_definition())
    table.verify()


def test_metric_that_is_not_parallel_safe(db, rng):
    table = parallel_table(db, CASE["user_haversine"], rng, 500)
    db.execute("ALTER FUNCTION haversine PARALLEL UNSAFE")
    with workers_used(db, False):
        db.execute(table.index_definition())
    table.verify()


@pytest.mark.parametrize("bad_rows", [1, 1500], ids=["one", "a member's whole share"])
def test_error_in_any_member_ends_the_build_cleanly(db, rng, bad_rows):
    table = parallel_table(db, CASE["l2"], rng, 1500)
    table.insert_values(["{1,2,3}"] * bad_rows)
    with pytest.raises(psycopg.DataError, match="dimension"):
        db.execute(table.index_definition())
    assert db.temporary_files() == []


def test_survives_a_crash(new_cluster, rng):
    cluster = new_cluster()
    with cluster.connect() as db:
        table = parallel_table(db, CASE["l2"], rng, 6000)
        with workers_used(db):
            db.execute(table.index_definition())
    cluster.stop(cleanly=False)
    cluster.start()
    with cluster.connect() as db:
        table.through(db).verify()
