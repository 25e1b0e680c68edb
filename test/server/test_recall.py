"""Approximate search under metricdb.recall: it may skip rows, and does nothing else wrong."""

import psycopg
import pytest
from classes import CASE, L2, Case
from table import Query, Table
from values import Vectors

# So little can be pruned that stopping early is certain to lose rows.
NOISE = Case("noise", "beyond_l2_ops", "real[]", L2, Vectors(24, clustered=False))
ROWS = 20_000


def large_table(db, case, rng):
    table = Table.create(db, case, rng, indexed=False)
    table.insert_values([case.source.draw(rng, 0) for _ in range(ROWS)])
    db.execute(table.index_definition())
    return table


def mean_recall(table, limit, queries):
    """Also checks that each answer has `limit` distinct visible rows, nearest first."""
    hits = 0
    for _ in range(queries):
        query = table.nearest(limit)
        found, exact = table.by_index(query.text(table.name)), table.expected(query)
        distances = [float(distance) for _, distance in found]
        assert len(set(found)) == min(limit, len(exact))
        assert distances == sorted(distances)
        hits += len(set(found) & set(exact))
    return hits / (limit * queries)


@pytest.mark.parametrize(
    "case", [NOISE, CASE["words"], CASE["user_haversine"]], ids=lambda c: c.name
)
def test_mean_recall_is_kept(db, case, rng, effort):
    table = large_table(db, case, rng)
    db.execute("SET metricdb.recall = 0.9")
    assert mean_recall(table, 10, effort(30, 300)) >= 0.9


@pytest.mark.parametrize("limit", [2, 3, 20])
def test_mean_recall_is_kept_for_queries_that_are_rows(db, rng, effort, limit):
    table = large_table(db, NOISE, rng)
    table.vacuum()
    db.execute("SET metricdb.recall = 0.6")
    hits, queries = 0, effort(40, 400)
    for (row,) in db.execute(f"SELECT v::text FROM noise ORDER BY id LIMIT {queries}").fetchall():
        query = Query(f"v <-> '{row}'::real[]", limit=limit)
        hits += len(set(table.by_index(query.text(table.name))) & set(table.expected(query)))
    assert 0.6 <= hits / (limit * queries) < 1


def test_only_a_plain_top_k_is_approximate(db, rng):
    table = large_table(db, NOISE, rng)
    db.execute("SET metricdb.recall = 0.5")
    assert mean_recall(table, 10, 10) < 1

    table.compare(table.nearest())
    for _ in range(5):
        distance = table.nearest().distance
        found = table.compare(Query(distance, "tenant = 1", limit=10))
        table.compare(Query(distance, f"{distance} <= {found[-1][1]}", limit=10))
        table.compare(Query(distance, f"{distance} <= {found[-1][1]}", ordered=False))

    db.execute("RESET metricdb.recall")
    assert mean_recall(table, 10, 10) == 1


def test_returns_k_rows_when_few_are_visible(db, rng):
    table = large_table(db, NOISE, rng)
    table.insert_values([None] * 3)
    db.execute("SET metricdb.recall = 0.5")
    mean_recall(table, 10, 1)
    db.execute("DELETE FROM noise WHERE id % 500 <> 0 AND v IS NOT NULL")
    for _ in ("dead", "vacuumed"):
        mean_recall(table, 30, 5)
        table.compare(table.nearest(50))
        table.vacuum()


def test_on_a_standby_and_in_a_read_only_transaction(new_cluster, rng):
    primary = new_cluster()
    with primary.connect() as db:
        table = large_table(db, NOISE, rng)
    standby = new_cluster(standby_of=primary)
    for cluster in (standby, primary):
        with cluster.connect() as db:
            db.execute("SET metricdb.recall = 0.7; SET default_transaction_read_only = on")
            assert 0.6 < mean_recall(table.through(db), 10, 30) < 1
            table.through(db).check()


@pytest.mark.parametrize("value", ["0", "-1", "1.01", "99", "NaN"])
def test_recall_out_of_range(db, value):
    db.execute("LOAD 'metricdb'")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=r"metricdb\.recall"):
        db.execute(f"SET metricdb.recall = '{value}'")
