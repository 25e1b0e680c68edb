"""Approximate search under metricdb.recall: it may skip rows, and does nothing else wrong."""

import psycopg
import pytest
from classes import CASE, L2, Case
from table import INDEX, Query, Table, force
from values import Vectors

# So little can be pruned that stopping early is certain to lose rows.
NOISE = Case("noise", "beyond_l2_ops", "real[]", L2, Vectors(24, clustered=False))
ROWS = 20_000
JOINED = "noise JOIN wanted USING (id)"
MAY_SORT = {"sort": "on"}  # a join is approximate only if it has a sort to fall back on


def large_table(db, case, rng, columns=None):
    table = Table.create(db, case, rng, indexed=False)
    table.insert_values([case.source.draw(rng, 0) for _ in range(ROWS)])
    if columns is None:
        db.execute(table.index_definition())
    else:
        db.execute(f"CREATE INDEX {table.index} ON {table.name} USING metric ({columns})")
    db.execute(f"ANALYZE {table.name}")
    return table


def mean_recall(table, queries, source=None, plan=INDEX):
    """Also checks that each answer has as many distinct rows as the exact one, nearest first."""
    hits = wanted = 0
    for query in queries:
        found = table.by_index(query.text(source or table.name), plan)
        exact = table.by_brute_force(query.text(source or table.name, with_ties=True))
        distances = [float(distance) for _, distance in found]
        assert len(set(found)) == min(query.limit, len(exact))
        assert distances == sorted(distances)
        hits += len(set(found) & set(exact))
        wanted += len(found)
    return hits / wanted


def nearest(table, count, limit=10, where=lambda distance: "true"):
    distances = (table.nearest().distance for _ in range(count))
    return [Query(distance, where(distance), limit=limit) for distance in distances]


def is_approximate(table, query):
    with table.db.transaction():
        force(table.db, INDEX)
        plan = table.db.rows(f"EXPLAIN ANALYZE {query.text(table.name)}")
    return any("Search: approximate" in line for (line,) in plan)


@pytest.mark.parametrize(
    "case", [NOISE, CASE["words"], CASE["user_haversine"]], ids=lambda c: c.name
)
def test_mean_recall_is_kept(db, case, rng, effort):
    table = large_table(db, case, rng)
    db.execute("SET metricdb.recall = 0.9")
    queries = nearest(table, effort(30, 300))
    assert mean_recall(table, queries) >= 0.9
    assert sum(is_approximate(table, query) for query in queries) > len(queries) / 2


@pytest.mark.parametrize("limit", [2, 3, 20, 500])
def test_mean_recall_is_kept_for_queries_that_are_rows(db, rng, effort, limit):
    table = large_table(db, NOISE, rng)
    table.vacuum()
    db.execute("SET metricdb.recall = 0.6")
    rows = db.rows(f"SELECT v::text FROM noise ORDER BY id LIMIT {effort(40, 400)}")
    queries = [Query(table.distance_to(row), limit=limit) for (row,) in rows]
    assert 0.6 <= mean_recall(table, queries) < 1


@pytest.mark.parametrize("columns", ["v", "tenant, v", "note, v"])
def test_mean_recall_is_kept_beside_conditions(db, rng, effort, columns):
    table = large_table(db, NOISE, rng, columns)
    db.execute("UPDATE noise SET note = (v[1] > 0)::int; CREATE INDEX ON noise (tenant)")
    table.vacuum()
    db.execute("REINDEX TABLE noise; ANALYZE noise; SET metricdb.recall = 0.8")

    def distance_at_rank(distance, rank):
        return table.expected(Query(distance, limit=rank))[-1][1]

    for where in (
        lambda distance: "tenant = 2",
        lambda distance: "id % 10 = 0",
        lambda distance: "note = 1",
        lambda distance: f"{distance} <= {distance_at_rank(distance, 50)}",
        # Written so that the index cannot take it for the start of a page.
        lambda distance: f"abs({distance}) > {distance_at_rank(distance, 100)}",
    ):
        queries = nearest(table, effort(20, 200), where=where)
        assert 0.8 <= mean_recall(table, queries) < 1, queries[0].where


def test_mean_recall_is_kept_under_a_join(db, rng, effort):
    table = large_table(db, NOISE, rng)
    db.execute(
        "CREATE TABLE wanted AS SELECT id FROM noise WHERE id % 5 = 0;"
        "ALTER TABLE wanted ADD PRIMARY KEY (id); ANALYZE wanted; SET metricdb.recall = 0.8"
    )
    assert 0.8 <= mean_recall(table, nearest(table, effort(30, 300)), JOINED, MAY_SORT) < 1


def test_a_join_returns_k_rows_when_only_k_have_partners(db, rng):
    table = large_table(db, NOISE, rng)
    db.execute(
        "CREATE TABLE wanted AS SELECT id FROM noise; ALTER TABLE wanted ADD PRIMARY KEY (id);"
        "ANALYZE wanted; SET metricdb.recall = 0.5"
    )
    # The join's sample ignores the threshold, and so the search starts out approximate.
    for query in nearest(table, 10):
        last = table.expected(Query(query.distance, limit=20))[-1][1]
        within = Query(query.distance, f"{query.distance} <= {last}")
        every_other = ",".join(str(row) for row, _ in table.expected(within)[::2])
        with db.transaction(force_rollback=True):
            db.execute(f"DELETE FROM wanted WHERE id IN ({every_other})")
            within.limit = 10
            assert mean_recall(table, [within], JOINED, MAY_SORT) == 1


def test_returns_k_rows_when_few_pass(db, rng):
    table = large_table(db, NOISE, rng)
    db.execute("SET metricdb.recall = 0.5")
    for query in nearest(table, 10):
        rows = table.expected(query)
        ids = ",".join(str(row) for row, _ in rows)
        for where in (f"id + 0 IN ({ids})", f"{query.distance} <= {rows[-1][1]}"):
            table.compare(Query(query.distance, where, limit=10))
        table.compare(Query(query.distance, f"id IN ({ids}) AND random() < 2", limit=10))
        table.compare(Query(query.distance, f"{query.distance} <= {rows[-1][1]}", ordered=False))


def test_returns_k_rows_when_few_are_visible(db, rng):
    table = large_table(db, NOISE, rng)
    table.insert_values([None] * 3)
    db.execute("SET metricdb.recall = 0.5")
    assert mean_recall(table, nearest(table, 10)) < 1
    db.execute("DELETE FROM noise WHERE id % 500 <> 0 AND v IS NOT NULL")
    for _ in ("dead", "vacuumed"):
        mean_recall(table, nearest(table, 5, 30))
        table.compare(table.nearest(50))
        table.vacuum()


def test_dead_rows_do_not_distort_the_calibration(db, rng, effort):
    table = large_table(db, NOISE, rng)
    db.execute("DELETE FROM noise WHERE id % 4 <> 0; SET metricdb.recall = 0.7")
    for _ in ("dead", "vacuumed"):
        assert 0.7 <= mean_recall(table, nearest(table, effort(30, 300))) < 1
        table.vacuum()


def test_queries_unlike_the_rows_are_exact(db, rng):
    table = large_table(db, NOISE, rng, "v beyond_subspace_ops")
    db.execute("SET metricdb.recall = 0.5")
    assert mean_recall(table, nearest(table, 10)) < 1
    for _ in range(5):
        point = table.literal(NOISE.source.draw(rng, 0))
        positions = rng.sample(range(1, 25), 6)
        table.compare(Query(f"v <-> metric_subspace({point}, ARRAY{positions})", limit=10))
        far_away = [rng.gauss(0, 100) for _ in range(24)]
        table.compare(Query(f"v <-> ARRAY{far_away}::real[]", limit=10))


def test_rows_at_nan_that_come_first_are_not_missed(db, rng):
    table = large_table(db, NOISE, rng, "v beyond_cosine_ops")
    db.execute(
        "INSERT INTO noise (id, v) VALUES (0, array_fill(0, '{24}')); SET metricdb.recall = 0.5"
    )
    for _ in range(10):
        score = f"1 - (v <=> {table.literal(NOISE.source.draw(rng, 0))})"
        assert table.by_index(f"SELECT id FROM noise ORDER BY {score} DESC LIMIT 5")[0] == (0,)


@pytest.fixture
def fussy_table(db):
    """Its distance refuses the rows with a negative id once `test.armed` is set."""
    db.execute("""
        CREATE FUNCTION fussy(a point, b point) RETURNS float8
        LANGUAGE plpgsql IMMUTABLE STRICT AS $$
        BEGIN
          IF current_setting('test.armed', true) = 'on' AND least(a[0], b[0]) < 0 THEN
            RAISE 'given a forbidden row';
          END IF;
          RETURN a <-> b;
        END $$;
        SELECT metric_define('fussy_ops', 'fussy(point, point)');
        CREATE TABLE t (id int, p point) WITH (autovacuum_enabled = off);
        INSERT INTO t SELECT i, point(1 + sin(i), cos(3 * i)) FROM generate_series(1, 1200) i;
        CREATE INDEX ON t USING metric (p fussy_ops);
        INSERT INTO t SELECT -i, point(-0.01, sin(i)) FROM generate_series(1, 10) i;
        ANALYZE t;
        SET metricdb.recall = 0.9;
        SET test.armed = on;
    """)


def search_far_from_the_forbidden_rows(db):
    force(db, INDEX)
    plan = db.rows("EXPLAIN ANALYZE SELECT id FROM t ORDER BY fussy(p, '(1.9,0)') LIMIT 1")
    return "\n".join(line for (line,) in plan)


def test_calibration_gives_no_dead_row_to_a_users_function(db, fussy_table):
    db.execute("DELETE FROM t WHERE id < 0")
    with db.transaction():
        assert "Search: approximate" in search_far_from_the_forbidden_rows(db)


def test_calibration_gives_no_hidden_row_to_a_users_function(db, fussy_table):
    with db.transaction(force_rollback=True):
        db.execute("""
            CREATE ROLE recall_reader; GRANT SELECT ON t TO recall_reader;
            ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY positive ON t USING (id > 0);
            ALTER FUNCTION fussy LEAKPROOF;
            SET LOCAL ROLE recall_reader;
        """)
        assert "MetricScan" in search_far_from_the_forbidden_rows(db)


def test_on_a_standby_and_in_a_read_only_transaction(new_cluster, rng):
    primary = new_cluster()
    with primary.connect() as db:
        table = large_table(db, NOISE, rng)
    standby = new_cluster(standby_of=primary)
    for cluster in (standby, primary):
        with cluster.connect() as db:
            db.execute("SET metricdb.recall = 0.7; SET default_transaction_read_only = on")
            assert 0.7 <= mean_recall(table.through(db), nearest(table, 30)) < 1
            table.through(db).check()


@pytest.mark.parametrize("value", ["0", "-1", "1.01", "99", "NaN"])
def test_recall_out_of_range(db, value):
    db.execute("LOAD 'metricdb'")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=r"metricdb\.recall"):
        db.execute(f"SET metricdb.recall = '{value}'")
