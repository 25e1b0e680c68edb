"""Joins, filters, estimates and the choice between plans."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from cluster import wait_until
from plans import (
    ARRAYS,
    check,
    explain,
    make_items,
    make_words,
    preferring_indexes,
    rows_read,
    settings,
)

ORIGIN = [0] * 8
GAVE_UP = "metric index, then table"


def test_similarity_joins_probe_once_a_row(db, vectors):
    make_items(db, vectors, 3000)
    db.execute("CREATE TABLE probes AS SELECT id, v FROM items WHERE id <= 20; ANALYZE probes")
    for query in [
        f"SELECT p.id, i.id FROM probes p JOIN items i ON {vectors.l2_function}(i.v, p.v) < 0.4",
        "SELECT p.id, i.id FROM probes p JOIN items i ON p.v <-> i.v < 0.4",
        "SELECT p.id, i.id FROM probes p LEFT JOIN items i ON p.v <-> i.v < p.id / 50.0",
        "SELECT id FROM probes p WHERE EXISTS "
        "(SELECT FROM items i WHERE i.v <-> p.v < 0.3 AND i.id <> p.id)",
        "SELECT id FROM probes p WHERE NOT EXISTS "
        "(SELECT FROM items i WHERE i.v <-> p.v < 0.3 AND i.id <> p.id)",
    ]:
        assert check(db, query, "range").range_scans[0]["Actual Loops"] == 20

    lateral = """SELECT p.id, n.id FROM probes p,
                 LATERAL (SELECT id FROM items i ORDER BY i.v <-> p.v LIMIT 3) n ORDER BY 1, 2"""
    assert rows_read(check(db, lateral, "order").ordered_scans[0]) == 60


def test_joins_of_every_kind(db, rng):
    """Random nests of joins, in which a range may or may not move down into a scan."""
    make_words(db, rng, 150)
    db.execute("CREATE TABLE few AS SELECT * FROM words WHERE id < 12 OR id > 151; ANALYZE few")
    conditions = [
        "{0}.word <~~> {1}.word <= 1",
        "{0}.word <~~> coalesce({1}.word, 'a') < 2",
        "{0}.word <~~> 'abc' <= {1}.id % 3",
        "({0}.word <~~> {1}.word = 0 OR {0}.word <~~> reverse({1}.word) <= 1)",
        "{0}.word <~~> {1}.word <= 2 AND {0}.id % 2 = {1}.id % 2",
    ]
    searched = 0
    for _ in range(60):
        first, second = rng.choices(["JOIN", "LEFT JOIN", "RIGHT JOIN"], k=2)
        ab = rng.choice(conditions).format("b", "a")
        to_c = rng.choice(conditions).format(*rng.sample("bc", 2))
        joins = rng.choice(
            [
                f"few a {first} words b ON {ab} {second} words c ON {to_c}",
                f"few a {first} (words b {second} words c ON {to_c}) ON {ab}",
            ]
        )
        where = rng.choice(["true", "c.id IS NULL", "c.word <~~> a.word <= 3"])
        digest = "count(*), sum(hashtext((a.id, b.id, c.id)::text))"
        query = f"SELECT {digest} FROM {joins} WHERE {where}"
        with settings(db, enable_seqscan="off", enable_material="off"):
            searched += bool(check(db, query, explain(db, query).searches).searches)
    assert searched > 40


def test_self_join(db, rng):
    make_words(db, rng, 1500)
    for condition in ["a.word <~~> b.word <= 1", "a.word <~~> b.word = 0"]:
        query = f"SELECT a.id, b.id FROM words a JOIN words b ON {condition} AND a.id < b.id"
        assert check(db, query, "range").range_scans[0]["Actual Loops"] == 1503


def test_ties_broken_across_a_join(db, vectors):
    make_items(db, vectors, 10_000, distance="cosine")
    db.execute("""
        INSERT INTO items SELECT id + 10000, tenant, v FROM items WHERE id % 20 = 0;
        CREATE TABLE assets AS SELECT id FROM items;
        ALTER TABLE assets ADD PRIMARY KEY (id);
        ALTER TABLE items ADD PRIMARY KEY (id);
        ANALYZE""")
    query = f"""SELECT assets.id FROM assets JOIN items USING (id)
                ORDER BY v <=> {vectors.literal([1] * 8)}, assets.id LIMIT 20 OFFSET 40"""
    plan = check(db, query, "order")
    assert plan.method == "metric index"
    assert rows_read(plan.ordered_scans[0]) < 100


def test_range_sorted_by_something_else(db, vectors):
    make_items(db, vectors, 20_000, distance="cosine")
    db.execute("CREATE INDEX ON items (id)")
    within = f"FROM items WHERE v <=> {vectors.literal([1] * 8)} <= 0.08"
    check(db, f"SELECT id {within} ORDER BY id LIMIT 100", "range")
    check(db, f"SELECT count(*) {within}", "range")


@pytest.fixture
def chunks(db, vectors):
    """The chunks of the wanted documents are 0.1% of all, and far from the origin."""
    db.execute(f"""
        SELECT setseed(0.5);
        CREATE TABLE documents AS
          SELECT i AS id, CASE WHEN i <= 3 THEN 'wanted' ELSE 'other' END AS kind
          FROM generate_series(1, 3000) i;
        CREATE TABLE chunks AS
          SELECT i AS id, 1 + (i - 1) / 10 AS document,
                 {vectors.random(8, "CASE WHEN i <= 30 THEN 5 ELSE 0 END")} AS v
          FROM generate_series(1, 30000) i;
        ALTER TABLE documents ADD PRIMARY KEY (id);
        CREATE INDEX ON chunks USING metric (v {vectors.opclass("l2")});
        ANALYZE""")
    return f"v <-> {vectors.literal(ORIGIN)}"


def assert_reads_little_in_order(db, query):
    plan = check(db, query, explain(db, query).searches)
    assert sum(map(rows_read, plan.ordered_scans)) < 3000
    return plan


def test_wanted_rows_are_rare_and_far(db, chunks):
    query = f"""SELECT chunks.id FROM chunks JOIN documents ON documents.id = document
                WHERE kind = 'wanted' ORDER BY {chunks} LIMIT 10"""
    assert_reads_little_in_order(db, query)
    with settings(db, enable_sort="off"):
        assert rows_read(check(db, query, "order").ordered_scans[0]) > 29_000

    db.execute("""
        ALTER TABLE chunks ENABLE ROW LEVEL SECURITY;
        CREATE POLICY wanted ON chunks
          USING (document IN (SELECT id FROM documents WHERE kind = 'wanted'));
        SET ROLE pg_read_all_data""")
    plan = assert_reads_little_in_order(db, f"SELECT id FROM chunks ORDER BY {chunks} LIMIT 10")
    assert plan.searches == "order"


def test_fallback_with_parameters_and_rescans(db, chunks):
    def text(most, limit, offset):
        rows = f"SELECT id FROM chunks WHERE id + 0 <= {most}"
        return f"{rows} ORDER BY {chunks} LIMIT {limit} OFFSET {offset}"

    for most, method in [(30, GAVE_UP), (35, GAVE_UP), (20_000, "metric index")]:
        assert check(db, text(most, 10, 2), "order").method == method

    lateral = f"""SELECT n, id FROM (VALUES (1, 30), (2, 20000), (3, 33), (4, 0), (5, 9000))
                  AS bounds (n, most), LATERAL ({text("most", 4, 1)}) nearest ORDER BY 1, 2"""
    assert check(db, lateral, "order").method == f"metric index (loops=2); {GAVE_UP} (loops=3)"

    with settings(db, cpu_operator_cost=0.05):
        limits = f"""SELECT n, id FROM (VALUES (1, 2), (2, 9), (3, NULL), (4, 0), (5, 3))
                     AS bounds (n, k), LATERAL ({text(30, "k", 0)}) nearest ORDER BY 1, 2"""
        check(db, limits, explain(db, limits).searches)

    with db.transaction():
        db.execute(f"DECLARE nearest SCROLL CURSOR FOR {text(30, 5, 0)}")
        assert db.column("FETCH ALL nearest") == db.column("FETCH BACKWARD ALL nearest")[::-1]


def test_searches_inside_larger_queries(db, rng):
    make_words(db, rng, 4000)
    db.execute("""
        CREATE TABLE few AS SELECT * FROM words WHERE id < 7 OR id > 4002;
        CREATE TABLE parts (LIKE words) PARTITION BY RANGE (id);
        CREATE TABLE parts1 PARTITION OF parts FOR VALUES FROM (0) TO (2000);
        CREATE TABLE parts2 PARTITION OF parts DEFAULT;
        INSERT INTO parts TABLE words;
        CREATE INDEX ON parts USING metric (word);
        CREATE INDEX ON parts (id);
        CREATE INDEX ON words (id);
        ANALYZE;
        SET enable_partitionwise_join = on;
        SET enable_partitionwise_aggregate = on""")
    d, to_few = "(w.word <~~> 'abcde')", "(w.word <~~> f.word)"
    starved = f"SELECT id FROM $ w WHERE id + 0 < 15 * f.id ORDER BY {to_few}, id LIMIT 3"
    for query in [
        f"SELECT min({d}), max(1 - {d}) FROM $ w",
        f"SELECT DISTINCT {d} FROM $ w ORDER BY 1 LIMIT 3",
        f"SELECT DISTINCT ON ({d}) {d} FROM $ w ORDER BY {d} LIMIT 3",
        f"SELECT {d}, count(*) FROM $ w GROUP BY 1 ORDER BY 1 LIMIT 3",
        f"SELECT {d}, count(*) FROM $ w WHERE {d} < 3 GROUP BY ROLLUP (1) ORDER BY 1, 2",
        f"SELECT rank() OVER (ORDER BY {d}), count(*) OVER () FROM $ w ORDER BY {d} LIMIT 9",
        f"SELECT id, generate_series(1, id % 3) n FROM $ w ORDER BY {d}, id, n LIMIT 9",
        f"SELECT {d} FROM $ w WHERE id + 0 < 50 ORDER BY 1 FETCH FIRST 2 ROWS WITH TIES",
        f"SELECT id, id, 7 FROM $ w WHERE id + 0 < 50 ORDER BY {d}, 1 LIMIT 4",
        f"""SELECT {d} FROM (SELECT word FROM $ UNION ALL SELECT word FROM words) w
            ORDER BY 1 LIMIT 30""",
        f"SELECT w.id FROM $ w JOIN parts p USING (id) WHERE p.id + 0 < 40 ORDER BY {d}, 1 LIMIT 5",
        f"SELECT id FROM $ w LEFT JOIN few f USING (id) WHERE f.id IS NULL ORDER BY {d}, 1 LIMIT 5",
        "SELECT w.id FROM $ w JOIN parts p ON w.id = p.id AND w.word <~~> reverse(p.word) <= 1 "
        f"AND {d} <= 2",
        f"""SELECT f.id, w.* FROM few f LEFT JOIN LATERAL
              (SELECT id, f.id, {to_few} FROM $ w WHERE {to_few} <= 1) w ON true""",
        f"SELECT f.id, ARRAY({starved}) FROM few f ORDER BY 1",
        f"SELECT f.id, n.id FROM few f LEFT JOIN LATERAL ({starved}) n ON n.id > 9 ORDER BY 1, 2",
        f"""SELECT f.id, ARRAY(
              SELECT id FROM $ w WHERE id >= (SELECT f.id * 400) AND id + 0 NOT IN
                (SELECT id FROM words WHERE id % 200 <> f.id % 200) ORDER BY {d}, id LIMIT 2)
            FROM few f ORDER BY 1""",
        f"""WITH RECURSIVE f (word, hops) AS (VALUES ('abcde', 0) UNION
              SELECT w.word, hops + 1 FROM f JOIN $ w ON {to_few} <= 1 WHERE hops < 2) TABLE f""",
    ]:
        for table in ["words", "parts"]:
            text = query.replace("$", table)
            check(db, text, explain(db, text).searches)
            with preferring_indexes(db), settings(db, jit="off"):
                searches = explain(db, text).searches
                shares_a_subplan = table == "parts" and "NOT IN" in text
                assert bool(searches) != shares_a_subplan, text
                check(db, text, searches)


def test_fallback_to_a_parallel_sort(db, chunks):
    with settings(db, parallel_setup_cost=0, parallel_tuple_cost=0, min_parallel_table_scan_size=0):
        plan = check(
            db, f"SELECT id FROM chunks WHERE id + 0 <= 30 ORDER BY {chunks} LIMIT 3", "order"
        )
    assert plan.method == GAVE_UP
    assert any("Workers Launched" in node for node in plan.nodes)


def test_fallback_while_an_update_rechecks_a_row(db, chunks):
    db.execute("CREATE TABLE picks AS SELECT 0 AS most, 0 AS chunk")
    nearest = f"(SELECT id FROM chunks WHERE id + 0 <= most ORDER BY {chunks} LIMIT 1)"
    update = f"UPDATE picks SET chunk = {nearest} RETURNING chunk"
    assert explain(db, update).of_type("Custom Scan")
    with db.another() as other, ThreadPoolExecutor() as pool:
        with other.transaction():
            other.execute("UPDATE picks SET most = 30")
            picked = pool.submit(db.value, update)
            waiting = "SELECT FROM pg_locks WHERE NOT granted"
            wait_until(lambda: other.rows(waiting), "the update waits")
        assert picked.result() == other.value(f"SELECT {nearest} FROM picks") is not None


@pytest.mark.parametrize(
    "call", ["id + 0 * nextval('calls')", "(SELECT id + 0 * nextval('calls'))"]
)
def test_volatile_filters_run_once(db, chunks, call):
    db.execute("CREATE SEQUENCE calls")
    assert len(db.rows(f"SELECT id FROM chunks WHERE {call} <= 30 ORDER BY {chunks} LIMIT 5")) == 5
    assert db.value("SELECT last_value FROM calls") <= 30_000


@pytest.mark.parametrize("storage", ["EXTENDED", "PLAIN"])
@pytest.mark.parametrize(("dimensions", "rows"), [(128, 3000), (1536, 600)])
def test_wide_vectors_and_a_prepared_limit(db, vectors, storage, dimensions, rows):
    db.execute(f"""
        CREATE TABLE items (id int, v {vectors.type});
        ALTER TABLE items ALTER v SET STORAGE {storage};
        INSERT INTO items SELECT i, {vectors.random(dimensions, "i % 10")}
          FROM generate_series(1, {rows}) i;
        CREATE INDEX ON items USING metric (v {vectors.opclass("l2")});
        ANALYZE items;
        PREPARE nearest({vectors.type}, int) AS SELECT id FROM items ORDER BY v <-> $1 LIMIT $2""")
    q = vectors.literal([1] * dimensions)
    query = f"SELECT id FROM items ORDER BY v <-> {q} LIMIT 10"
    check(db, query, "order")
    for _ in range(20):
        assert explain(db, f"EXECUTE nearest({q}, 10)").searches == "order"
    check(db, f"EXECUTE nearest({q}, 10)", "order", query)


def test_plans_at_the_extremes(db):
    make_items(db, ARRAYS, 20_000)
    db.execute("CREATE INDEX ON items (id); ANALYZE items")
    d = f"v <-> {ARRAYS.literal(ORIGIN)}"
    for most, method in [(20, "other index"), (15_000, "metric index")]:
        query = f"SELECT id FROM items WHERE id < {most} ORDER BY {d} LIMIT 10"
        assert check(db, query, "order").method == method
    check(db, f"SELECT count(*) FROM items WHERE {d} < 0.3", "range")
    check(db, f"SELECT count(*) FROM items WHERE {d} < 100", "")


def test_range_estimates(db, vectors, rng):
    make_items(db, vectors, 20_000)
    close = []
    for rows in [1, 10, 100, 1000, 10_000] * 4:
        d = f"(v <-> {vectors.literal([rng.random() - 0.5 for _ in range(8)])})"
        r = db.value(f"SELECT {d} FROM items ORDER BY 1 OFFSET {rows - 1} LIMIT 1")
        for condition in [f"{d} <= {r}", f"1 - {d} >= {1 - r}", f"{d} BETWEEN 0 AND {r}"]:
            estimate = explain(db, f"SELECT FROM items WHERE {condition}").nodes[0]["Plan Rows"]
            close.append(rows / 10 <= estimate <= rows * 10)
    assert sum(close) >= 0.9 * len(close)

    either = f"SELECT FROM items WHERE {d} < 0.1 OR v <-> {vectors.literal(ORIGIN)} < 0.1"
    assert explain(db, either).nodes[0]["Plan Rows"] < 100
    beyond = explain(db, f"SELECT FROM items WHERE {d} > 0.01").nodes[0]
    assert beyond["Plan Rows"] > 19_000
    join = "SELECT FROM items a JOIN items b ON a.v <-> b.v < 0.4 WHERE a.id <= 200"
    top = explain(db, join, analyze=True).nodes[0]
    assert top["Actual Rows"] / 10 <= top["Plan Rows"] <= top["Actual Rows"] * 10


def test_estimates_of_long_texts_in_families(db, rng):
    """Few keys can be measured in full, and those alone would miss most of the families."""
    families = ["".join(rng.choices("acgt", k=400)) for _ in range(50)]
    db.execute(
        """CREATE TABLE reads AS SELECT family || i AS read
             FROM unnest(%s::text[]) family, generate_series(1, 160) i;
           CREATE INDEX ON reads USING metric (read);
           ANALYZE reads""",
        [families],
    )
    queries = (f"SELECT FROM reads WHERE read <~~> '{family}' <= 3" for family in families)
    estimates = [explain(db, query).nodes[0]["Plan Rows"] for query in queries]
    assert sum(16 <= estimate <= 1600 for estimate in estimates) >= 45


def test_estimates_of_hashes_whose_distances_are_even(db, rng):
    def balanced():
        return sum(1 << bit for bit in rng.sample(range(62), 31))

    db.execute(
        """CREATE TABLE photos AS SELECT unnest(%s::bigint[]) AS h;
           CREATE INDEX ON photos USING metric (h);
           ANALYZE photos""",
        [[balanced() for _ in range(50_000)]],
    )
    for _ in range(10):
        within = f"SELECT FROM photos WHERE h <^> {balanced()} <="
        even, odd = (explain(db, f"{within} {r}").nodes[0]["Plan Rows"] for r in (18, 19))
        assert even == odd


def test_estimates_follow_the_data(db):
    make_items(db, ARRAYS, 2000)
    query = f"SELECT FROM items WHERE v <-> {ARRAYS.literal([9] * 8)} < 2"
    assert explain(db, query).nodes[0]["Plan Rows"] < 20
    db.execute(f"""INSERT INTO items SELECT i, 0, {ARRAYS.random(8, "9")}
                     FROM generate_series(1, 2000) i; ANALYZE items""")
    assert 1000 < explain(db, query).nodes[0]["Plan Rows"] < 3000


def test_filter_columns(db, vectors):
    db.execute(f"""
        CREATE TYPE colour AS ENUM ('red', 'green', 'blue');
        CREATE TABLE items AS
          SELECT i AS id, (i % 7)::smallint AS small, nullif(i % 50, 49) AS tenant,
                 (i % 11 - 5)::bigint AS big, 'name' || i % 13 AS name,
                 md5((i % 17)::text)::uuid AS owner, i % 3 = 0 AS flag,
                 (enum_range(NULL::colour))[1 + i / 3 % 3] AS colour, {vectors.random(8)} AS v
          FROM generate_series(1, 6000) i;
        CREATE INDEX ON items USING metric
          (tenant, small, big, name, owner, flag, colour, v {vectors.opclass("l2")});
        ANALYZE items""")
    d = f"v <-> {vectors.literal(ORIGIN)}"
    for condition in [
        "tenant = 7",
        "7::bigint = tenant",
        "tenant = 5000000000",
        "tenant IN (1, 2, NULL, 2)",
        "tenant = ANY ('{3,4}'::smallint[])",
        "tenant = (SELECT NULL::int)",
        "small = 3",
        "big = -5",
        "big IN (-1, 2)",
        "name = 'name3'",
        "name = 'name3' COLLATE \"POSIX\"",
        "owner = md5('4')::uuid",
        "flag",
        "NOT flag",
        "flag IS FALSE",
        "colour = 'green'",
        "colour IN ('red', 'blue') AND flag AND tenant = 3",
    ]:
        with settings(db, enable_seqscan="off", enable_sort="off"):
            plan = check(
                db, f"SELECT id FROM items WHERE {condition} ORDER BY {d} LIMIT 9", "order"
            )
            assert "Index Filter" in plan.ordered_scans[0], condition
            assert not plan.ordered_scans[0]["Rows Removed by Filter"], condition
            check(db, f"SELECT id FROM items WHERE {condition} AND {d} < 0.7", "range")
    check(db, f"SELECT id FROM items WHERE tenant = 7 ORDER BY {d} LIMIT 9", "order")
    check(db, f"SELECT id FROM items ORDER BY {d} LIMIT 9", "order")
    with settings(db, enable_seqscan="off"):
        check(db, "SELECT id FROM items WHERE name <~~> 'name3' <= 0", "")
        check(db, "SELECT id FROM items WHERE name <~~> 'name3' <= 1 AND tenant = 3", "")

    db.execute("CREATE TABLE probes AS SELECT tenant, v FROM items WHERE id <= 20; ANALYZE probes")
    join = "SELECT id FROM probes p JOIN items i ON i.tenant = p.tenant AND i.v <-> p.v < 0.8"
    with settings(db, enable_hashjoin="off", enable_mergejoin="off"):
        assert "p.tenant" in check(db, join, "range").range_scans[0]["Index Filter"]


def test_padded_filter_column(db, rng):
    make_words(db, rng)
    db.execute("""
        DROP INDEX words_word_idx;
        ALTER TABLE words ADD country char(3);
        UPDATE words SET country = (ARRAY['US', 'FRA', ' US', '', NULL])[1 + id % 5];
        CREATE INDEX ON words USING metric (country, word);
        ANALYZE words""")
    for condition in ["= 'US'", "= 'US    '", "= ''", "IN ('FRA', ' US')"]:
        query = f"SELECT id FROM words WHERE country {condition} AND word <~~> 'abcde' <= 2"
        assert "country" in check(db, query, "range").range_scans[0]["Index Filter"]
        assert db.rows(query)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="cast to text"):
        db.execute("CREATE INDEX ON words USING metric (country)")


def test_partitions(db, vectors):
    db.execute(f"""
        CREATE TABLE items (id int, v {vectors.type}) PARTITION BY HASH (id);
        CREATE TABLE items0 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE items1 (v {vectors.type}, id int) PARTITION BY RANGE (id);
        CREATE TABLE items1a PARTITION OF items1 FOR VALUES FROM (0) TO (6000);
        CREATE TABLE items1b PARTITION OF items1 DEFAULT;
        ALTER TABLE items ATTACH PARTITION items1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO items SELECT i, {vectors.random(8)} FROM generate_series(1, 12000) i;
        CREATE INDEX ON items USING metric (v {vectors.opclass("l2")});
        CREATE TABLE probes AS SELECT * FROM items WHERE id <= 10;
        ANALYZE""")
    d = f"(v <-> {vectors.literal(ORIGIN)})"
    with db.another() as fresh:
        plan = check(fresh, f"SELECT id FROM items ORDER BY {d} LIMIT 10", "order")
    assert plan.of_type("Merge Append")
    assert len(plan.ordered_scans) == 3
    assert sum(map(rows_read, plan.ordered_scans)) < 20
    check(db, f"SELECT id FROM items ORDER BY 1 - {d} DESC, id LIMIT 10", "order")
    assert check(db, f"SELECT id FROM items WHERE {d} < 0.3", "range").nodes[0]["Plan Rows"] < 200
    join = "SELECT p.id, i.id FROM probes p LEFT JOIN items i ON i.v <-> p.v < 0.3"
    plan = check(db, join, "range")
    assert len(plan.range_scans) == 3
    assert plan.nodes[0]["Plan Rows"] < 1000
    starved = f"SELECT id FROM items WHERE id + 0 < 12 ORDER BY {d} LIMIT 10"
    assert check(db, starved, "order").method == GAVE_UP


def test_writes_and_row_locks(db, rng):
    make_words(db, rng)
    near = "word <~~> 'abcde' <= 1"
    expected = sorted(db.column(f"SELECT id FROM words WHERE {near} OR id IS NULL"))
    check(db, "SELECT id FROM words ORDER BY word <~~> 'abcde', id LIMIT 5 FOR UPDATE", "order")
    delete = f"DELETE FROM words WHERE {near} RETURNING id"
    assert explain(db, delete).searches == "range"
    assert sorted(db.column(delete)) == expected != []


def test_parallel_workers_run_searches(db):
    make_items(db, ARRAYS, 5000)
    force = "debug_parallel_query" if db.info.server_version >= 160000 else "force_parallel_mode"
    d = f"v <-> {ARRAYS.literal(ORIGIN)}"
    with settings(db, **{force: "on"}):
        assert check(db, f"SELECT id FROM items ORDER BY {d} LIMIT 5", "order").of_type("Gather")
        assert check(db, f"SELECT id FROM items WHERE {d} < 0.4", "range").of_type("Gather")
