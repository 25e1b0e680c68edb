"""The best groups, the first ranks, a query from a join and the next page read few rows."""

import pytest
from plans import check, explain, make_words, rows_read
from points import DISTANCE, QUERY, make_parts, make_points

# {d} is a distance, and {t} a table with the columns id and document.
BEST_ROWS = "SELECT DISTINCT ON (document) document, id, {d} AS d FROM {t} ORDER BY document, d, id"
BEST_GROUPS = "SELECT document, min({d}) AS d FROM {t} GROUP BY document"
RANKS = "SELECT id, {rank} AS place FROM {t}"
FIRST_RANKS = [
    "row_number() OVER (ORDER BY {d}, id)",
    "rank() OVER (ORDER BY {d})",
    "dense_rank() OVER (ORDER BY {d})",
]
SHAPES = [
    f"{BEST_GROUPS} ORDER BY d, document LIMIT 10",
    f"{BEST_GROUPS} ORDER BY d, document DESC LIMIT 5 OFFSET 7",
    f"SELECT * FROM ({BEST_GROUPS}) best ORDER BY d, document LIMIT 10",
    f"SELECT * FROM ({BEST_GROUPS} ORDER BY d FETCH FIRST 4 ROWS WITH TIES) best ORDER BY 1",
    f"SELECT * FROM ({BEST_ROWS}) best ORDER BY d, id LIMIT 10",
    """SELECT document, max(1 - ({d})) AS score FROM {t} GROUP BY document
       ORDER BY score DESC, document LIMIT 10""",
    """SELECT * FROM (SELECT DISTINCT ON (document) id, 1 - ({d}) AS score FROM {t}
                      ORDER BY document, score DESC, id) best ORDER BY score DESC, id LIMIT 10""",
    "SELECT id % 3, document, min({d}) FROM {t} GROUP BY 1, 2 ORDER BY 3, 2, 1 LIMIT 10",
    *(RANKS.replace("{rank}", rank) + " ORDER BY place, id LIMIT 10" for rank in FIRST_RANKS),
    *(
        f"SELECT * FROM ({RANKS.replace('{rank}', rank)}) ranks WHERE place <= 2 ORDER BY id"
        for rank in FIRST_RANKS
    ),
]

# Each of these depends on rows far from the query.
NEAR_MISSES = [
    "SELECT document, min({d}), count(*) FROM {t} GROUP BY 1 ORDER BY 2, 1 LIMIT 5",
    "SELECT document, min({d}) FROM {t} GROUP BY 1 ORDER BY 2, max(id) LIMIT 5",
    "SELECT document, max({d}) FROM {t} GROUP BY 1 ORDER BY 2, 1 LIMIT 5",
    "SELECT document, min({d}) FROM {t} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5",
    "SELECT document, min({d}) FILTER (WHERE id % 7 = 0) FROM {t} GROUP BY 1 ORDER BY 2, 1 LIMIT 5",
    "SELECT document, min({d}) FROM {t} GROUP BY ROLLUP (1), id % 2 ORDER BY 2, 1 LIMIT 9",
    "SELECT document, min({d}), count(*) OVER () FROM {t} GROUP BY 1 ORDER BY 2, 1 LIMIT 5",
    f"{BEST_GROUPS} HAVING count(*) = 10 ORDER BY d, document LIMIT 5",
    f"{BEST_GROUPS} HAVING min({{d}}) > 0.3 ORDER BY d, document LIMIT 5",
    f"SELECT * FROM ({BEST_ROWS}) best WHERE id % 9 = 0 ORDER BY d, id LIMIT 5",
    f"SELECT * FROM ({BEST_ROWS} OFFSET 500) best ORDER BY d, id LIMIT 5",
    """SELECT * FROM (SELECT DISTINCT ON (document) id, {d} AS d FROM {t} ORDER BY document, id) s
       ORDER BY d LIMIT 5""",
    "SELECT id, rank() OVER (PARTITION BY document ORDER BY {d}) FROM {t} ORDER BY 2, 1 LIMIT 5",
    "SELECT id, rank() OVER (ORDER BY {d}), count(*) OVER () FROM {t} ORDER BY 2 LIMIT 5",
    "SELECT id, cume_dist() OVER (ORDER BY {d}) FROM {t} ORDER BY 2 LIMIT 5",
    "SELECT id, rank() OVER (ORDER BY {d}) FROM {t} ORDER BY 2 DESC LIMIT 5",
    """SELECT * FROM (SELECT id, rank() OVER (ORDER BY {d}) AS place FROM {t}) s WHERE place > 900
       ORDER BY place LIMIT 5""",
    "SELECT * FROM (SELECT id, rank() OVER () FROM {t} ORDER BY {d}) s ORDER BY 2, 1 LIMIT 5",
    *(
        "SELECT * FROM (SELECT id, rank() OVER (ORDER BY {d}) FROM {t} ORDER BY {d}) s"
        f" ORDER BY {order} LIMIT 5"
        for order in ["id", "rank DESC"]
    ),
]


def assert_reads_little(db, query, searches="order"):
    plan = check(db, query, searches)
    assert {scan["Method"] for scan in plan.scans} == {"metric index"}, query
    assert sum(map(rows_read, plan.scans)) < 500, query
    assert sum(scan["Distances Computed"] for scan in plan.scans) < 5000, query


def assert_same_rows(db, query):
    check(db, query, explain(db, query).searches)


@pytest.fixture
def points(db):
    """With some rows twice, so that there are ties."""
    make_points(db)
    db.execute(f"""
        INSERT INTO points SELECT -id, document + id % 2, tenant, v FROM points
          ORDER BY {DISTANCE} LIMIT 20""")


@pytest.mark.parametrize("table", ["points", "parts"])
def test_groups_and_ranks(db, points, table):
    make_parts(db)
    for shape in SHAPES:
        # The best score of a group in several partitions takes keys that cannot be NULL.
        source = "parts WHERE v IS NOT NULL" if table == "parts" and "max(" in shape else table
        assert_reads_little(db, shape.format(d=DISTANCE, t=source))


def test_a_groups_null_in_another_partition(db):
    make_points(db, 3000)
    make_parts(db)
    db.execute("""
        UPDATE parts SET v = NULL WHERE tableoid = 'parts0'::regclass AND id / 10 % 5 = 0;
        DELETE FROM parts WHERE tableoid = 'parts1'::regclass AND v IS NULL;
        ANALYZE parts""")
    db.execute("REINDEX TABLE parts1")
    best = f"SELECT id / 10, max(1 - ({DISTANCE})) FROM parts GROUP BY 1"
    assert_same_rows(db, f"{best} ORDER BY 2 DESC, 1 LIMIT 5")


def test_groups_and_ranks_over_a_join(db, points):
    joined = "points JOIN (SELECT id FROM owners WHERE id % 3 > 0) kept USING (id)"
    for shape in SHAPES:
        plan = check(db, shape.format(d=DISTANCE, t=joined), "order")
        assert plan.method == "metric index", shape


def test_near_misses_are_not_cut(db):
    make_points(db, 3000)
    for shape in NEAR_MISSES:
        assert_same_rows(db, shape.format(d=DISTANCE, t="points"))


def test_whole_number_distances_and_null_keys(db, rng):
    make_words(db, rng, 3000)
    db.execute("CREATE VIEW chunks AS SELECT *, nullif(id / 2, 7) AS document FROM words")
    for shape in SHAPES:
        for query in ["'abcde'", "(SELECT NULL::text)"]:
            check(db, shape.format(d=f"word <~~> {query}", t="chunks"), "order")


def test_nan_and_null_distances(db):
    """A zero vector has no cosine. NaN is the worst distance, but the best score."""
    make_points(db, 3000)
    db.execute("CREATE INDEX ON points USING metric (v beyond_cosine_ops)")
    for odd in ["'{0,0,0}'", "NULL"]:
        db.execute(f"""
            INSERT INTO points SELECT i + (SELECT max(id) FROM points), document, 0, {odd}
              FROM unnest('{{5,6,7,-1,-1}}'::int[]) WITH ORDINALITY d (document, i)""")
        for shape in SHAPES:
            for query in [QUERY, "'{0,0,0}'"]:
                check(db, shape.format(d=f"v <=> {query}", t="points"), "order")
        for order in ["d NULLS FIRST", "d NULLS LAST"]:
            shape = f"{BEST_GROUPS} ORDER BY {order}, document LIMIT 10"
            check(db, shape.format(d=f"v <=> {QUERY}", t="points"), "order")


def test_groups_are_compared_by_their_collation(db, points):
    if not db.rows("SELECT FROM pg_collation WHERE collprovider = 'i'"):
        pytest.skip("this PostgreSQL has no ICU")
    db.execute(f"""
        CREATE COLLATION any_case
          (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        ALTER TABLE points ADD title text;
        UPDATE points SET title = (ARRAY['ab', 'Ab', 'aB', 'AB'])[1 + abs(id) % 4]
          WHERE {DISTANCE} < 0.06""")
    assert_reads_little(
        db,
        f"""SELECT min({DISTANCE}) FROM points GROUP BY coalesce(title, id::text) COLLATE any_case
            ORDER BY 1 LIMIT 4""",
    )


@pytest.mark.parametrize("table", ["points", "parts"])
def test_a_query_from_a_join(db, points, table):
    make_parts(db)
    db.execute("CREATE TABLE seeds AS SELECT * FROM points WHERE id BETWEEN 1 AND 50")
    db.execute("INSERT INTO seeds VALUES (0); ALTER TABLE seeds ADD PRIMARY KEY (id); ANALYZE")
    nearest = f"SELECT p.id FROM {table} p, seed {{}} ORDER BY p.v <-> seed.v, p.id LIMIT 10"
    for seed in [
        "(SELECT * FROM seeds WHERE id = 7)",
        "(SELECT * FROM seeds WHERE id IN (7, 8))",
        f"MATERIALIZED (SELECT 7 AS id, {QUERY}::real[] AS v)",
    ]:
        for condition in ["", "WHERE p.id % 2 = 0"]:
            assert_reads_little(db, f"WITH seed AS {seed} {nearest.format(condition)}")
    others = nearest.format("WHERE p.id <> seed.id")
    assert_reads_little(db, f"WITH seed AS (SELECT * FROM seeds WHERE id = 7) {others}")
    for no_query in [0, -1]:
        check(db, f"WITH seed AS (SELECT * FROM seeds WHERE id = {no_query}) {others}", "order")


@pytest.mark.parametrize("table", ["points", "parts"])
def test_the_next_page(db, points, table):
    make_parts(db)
    rows = f"SELECT {DISTANCE} AS d, id FROM {table}"
    # The first of these has a twin.
    for offset in [4, 1000]:
        ((last, last_id),) = db.rows(f"{rows} ORDER BY d, id OFFSET {offset} LIMIT 1")
        for after in [f"{DISTANCE} > '{last}'", f"({DISTANCE}, id) > ('{last}', {last_id})"]:
            assert_reads_little(db, f"{rows} WHERE {after} ORDER BY d, id LIMIT 20", "range order")
