"""The ways people spell a search reach the index, and answer as a sequential scan does."""

import pytest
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

POINT = [0.1, -0.2, 0.3, 0.1, 0, -0.1, 0.2, 0.4]


def add_zero_and_null(db, vectors):
    db.execute(f"INSERT INTO items VALUES (-1, 0, {vectors.literal([0] * 8)}), (-2, 0, NULL)")


def test_what_clients_send(db, vectors):
    make_items(db, vectors, 5000, distance="cosine")
    add_zero_and_null(db, vectors)
    q = vectors.literal(POINT)
    d = f"(v <=> {q})"
    for query, searches in [
        (f"SELECT id, {d} AS distance FROM items ORDER BY distance LIMIT 10", "order"),
        (f"SELECT id FROM items ORDER BY {q} <=> v LIMIT 10 OFFSET 5", "order"),
        (f"SELECT id FROM items WHERE v IS NOT NULL ORDER BY {d} LIMIT 10", "order"),
        (f"SELECT id FROM items WHERE {d} < 0.1", "range"),
        (f"SELECT id FROM items WHERE 0.1 >= {d}", "range"),
        (f"SELECT id FROM items WHERE {d} BETWEEN 0.05 AND 0.1", "range"),
        (f"SELECT id FROM items WHERE NOT {d} > 0.1", "range"),
        (f"SELECT id FROM items WHERE {d} < 0.2 ORDER BY {d} LIMIT 3", "range order"),
        (f"SELECT id FROM items WHERE 1 - {d} > 0.9", "range"),
        (f"SELECT 1 - {d} FROM items ORDER BY 1 - {d} DESC LIMIT 10", "order"),
        (f"SELECT id FROM items WHERE 1 - {d} > 0.8 ORDER BY 1 - {d} DESC LIMIT 3", "range order"),
        (f"SELECT id FROM items WHERE 1 - {d} > 0.8 ORDER BY {d} LIMIT 3", "range order"),
        (
            f"""WITH scored AS (SELECT id, (2 - {d}) / 2 AS score FROM items)
                SELECT * FROM scored WHERE score >= 0.9 ORDER BY score DESC LIMIT 3""",
            "range order",
        ),
        (
            "SELECT id FROM items ORDER BY v <=> (SELECT v FROM items WHERE id = 7) LIMIT 5",
            "order",
        ),
        (f"SELECT * FROM (SELECT id FROM items ORDER BY {d}) sorted LIMIT 5", "order"),
    ]:
        check(db, query, searches)
    no_limit = f"SELECT id FROM items WHERE 1 - {d} > 0.9 ORDER BY 1 - {d} DESC LIMIT NULL"
    with preferring_indexes(db):
        check(db, no_limit, "range order")


def test_inner_products(db, vectors):
    make_items(db, vectors, 5000, distance="ip")
    q = vectors.literal(POINT)
    check(db, f"SELECT id FROM items WHERE 1 + (v <#> {q}) < 0.6", "range")
    check(db, f"SELECT id FROM items ORDER BY 1 + (v <#> {q}) LIMIT 5", "order")
    check(db, f"SELECT id FROM items ORDER BY (v <#> {q}) * -1 DESC LIMIT 5", "order")
    if vectors.type == "vector":
        check(db, f"SELECT id FROM items WHERE inner_product(v, {q}) > 0.4", "range")
        check(db, f"SELECT id FROM items ORDER BY inner_product({q}, v) DESC LIMIT 5", "order")
        check(db, f"SELECT id FROM items ORDER BY inner_product({q}, v) LIMIT 5", "")


def test_similarity_in_a_sql_function(db, vectors):
    make_items(db, vectors, 5000, distance="cosine")
    db.execute(f"""
        CREATE FUNCTION matches(q {vectors.type}, threshold float8, count int)
          RETURNS TABLE (id int, similarity float8) LANGUAGE sql STABLE AS $$
            SELECT id, 1 - (v <=> q) FROM items WHERE 1 - (v <=> q) > threshold
            ORDER BY 1 - (v <=> q) DESC LIMIT count $$""")
    query = f"SELECT * FROM matches({vectors.literal(POINT)}, 0.8, 5)"
    check(db, query, "range order")
    add_zero_and_null(db, vectors)
    check(db, query, "range order")
    assert db.column(query)[0] == -1


def test_scores_at_their_exact_boundaries(db, vectors, rng):
    """Each bound is some row's own score, so a radius rounded the wrong way loses that row."""
    make_items(db, vectors, 400, distance="cosine")
    add_zero_and_null(db, vectors)
    constants = ["1", "3", "0.1", "-7", "1e9", "-1e-9", "1e15", "0.3::real"]
    steps = ["({} + C)", "(C - {})", "({} - C)", "({} * C)", "({} / C)", "(-{})"]
    steps += ["{}::numeric", "{}::real", "{}::float8"]
    d = f"(v <=> {vectors.literal(POINT)})"
    with preferring_indexes(db):
        for _ in range(40):
            score = d
            for step in rng.choices(steps, k=rng.randint(1, 3)):
                score = step.replace("C", f"({rng.choice(constants)})").format(score)
            row = rng.randint(1, 400)
            bound = f"(SELECT {score} FROM items WHERE id = {row})"
            conditions = [f"SELECT id FROM items WHERE {score} {op} {bound}" for op in ("<=", ">=")]
            rises = bool(explain(db, conditions[0]).searches)
            check(db, conditions[not rises], "range")

            direction = "ASC" if rises else "DESC"
            ordered = f"SELECT id FROM items ORDER BY {score} {direction}, id LIMIT 50"
            check(db, ordered, explain(db, ordered).searches)
            assert explain(db, ordered).searches or ("numeric" in score and "/" in score)


def test_special_bounds_and_queries(db, vectors):
    make_items(db, vectors, 300, distance="cosine")
    add_zero_and_null(db, vectors)
    queries = [vectors.literal(POINT), vectors.literal([0] * 8), "NULL"]
    with preferring_indexes(db):
        for q in queries:
            d = f"(v <=> (SELECT {q}::{vectors.type}))"
            for value in ["'NaN'", "'Infinity'", "'-Infinity'", "NULL", "-1", "0", "1e308"]:
                for condition in [f"{d} <", f"{d} <=", f"{d} =", f"1 - {d} >", f"1 - {d} >="]:
                    bound = f"(SELECT {value}::float8)"
                    check(db, f"SELECT id FROM items WHERE {condition} {bound}", "range")
            for order in [f"{d}", f"1 - {d} DESC"]:
                check(db, f"SELECT id FROM items ORDER BY {order}, id LIMIT 400", "order")


def test_what_cannot_be_guaranteed_is_left_alone(db, vectors):
    make_items(db, vectors, 300, distance="cosine")
    add_zero_and_null(db, vectors)
    d = f"(v <=> {vectors.literal(POINT)})"
    with preferring_indexes(db):
        for order in [
            f"{d} DESC",
            f"1 - {d}",
            f"{d} * 0",
            f"{d} + 'Infinity'",
            f"{d} + 'NaN'",
            f"1 / {d}",
            f"{d} + id",
            f"tenant, {d}",
            f"v <-> {vectors.literal(POINT)}",
            "v <=> v",
        ]:
            check(db, f"SELECT id FROM items ORDER BY {order}, id LIMIT 5", "")
        for condition in [f"{d} > 0.5", f"{d} <> 0", f"{d} < id", f"{d} < 3 + random()"]:
            check(db, f"SELECT id FROM items WHERE {condition}", "")

        # The index has NULL beside NaN, so it serves these only while it holds no NULL.
        misplaced = [f"{d} NULLS FIRST", f"1 - {d} DESC NULLS LAST"]
        for order in misplaced:
            query = f"SELECT id FROM items ORDER BY {order}, id LIMIT 5"
            assert check(db, query, "order").method.endswith("table")

        nulls_last = f"ORDER BY 1 - {d} DESC NULLS LAST, id LIMIT 5"
        check(db, f"SELECT id FROM items WHERE 1 - {d} > 0 {nulls_last}", "range order")
        check(db, f"SELECT id FROM items WHERE v IS NOT NULL {nulls_last}", "order")
        db.execute("DELETE FROM items WHERE v IS NULL")
        db.execute("VACUUM items")
        for order in misplaced:
            query = f"SELECT id FROM items ORDER BY {order}, id LIMIT 5"
            assert check(db, query, "order").method == "metric index"


def test_a_query_that_is_computed_above_the_scan(db, rng):
    make_words(db, rng, 300)
    with preferring_indexes(db):
        for query in [
            "SELECT word <~~> unnest(ARRAY['abc', 'eed']) FROM words",
            "SELECT word <~~> count(*) OVER ()::text FROM words",
            "SELECT word <~~> max('abc'::text) FROM words WHERE word = 'a' GROUP BY word",
        ]:
            check(db, f"{query} ORDER BY 1 LIMIT 9", "")


def test_a_query_sent_twice(db, vectors):
    make_items(db, vectors, 5000)
    text = "SELECT id FROM items WHERE v <-> {} < {} ORDER BY v <-> {} LIMIT 10"
    db.execute(f"""PREPARE twice({vectors.type}, float8, {vectors.type})
                     AS {text.format("$1", "$2", "$3")}""")
    q, other = vectors.literal(POINT), vectors.literal([0.2] * 8)
    with settings(db, plan_cache_mode="force_generic_plan"):
        plan = check(db, f"EXECUTE twice({q}, 0.3, {q})", "range order", text.format(q, 0.3, q))
        assert rows_read(plan.ordered_scans[0]) <= 10
        plan = check(db, f"EXECUTE twice({q}, 99, {q})", "range order", text.format(q, 99, q))
        assert rows_read(plan.ordered_scans[0]) == 10
        reference = text.format(other, 0.5, q)
        check(db, f"EXECUTE twice({other}, 0.5, {q})", "range order", reference)


def test_a_range_stops_an_ordered_scan(db, vectors):
    make_items(db, vectors, 5000)
    d = f"v <-> {vectors.literal(POINT)}"
    nearest = db.column(f"SELECT {d} FROM items ORDER BY 1 LIMIT 4")
    for rows in (3, 0):
        query = f"SELECT id FROM items WHERE {d} < {nearest[rows] - 1e-6} ORDER BY {d} LIMIT 10"
        assert rows_read(check(db, query, "range order").ordered_scans[0]) == rows


def test_arrays_of_other_types_need_no_cast(db):
    db.execute("""
        CREATE TABLE items AS SELECT i AS id, ARRAY[i % 71, i / 71]::real[] AS v,
                                     ARRAY[i % 71, 100 + i / 71] AS tokens
          FROM generate_series(1, 5000) i;
        CREATE INDEX ON items USING metric (v);
        CREATE INDEX ON items USING metric (tokens);
        ANALYZE items""")
    for q in ["'{3,4}'", "ARRAY[3, 4]", "ARRAY[3.1, 4.2]", "'{3.1,4.2}'::float8[]"]:
        check(db, f"SELECT id FROM items ORDER BY v <-> {q}, id LIMIT 5", "order")
        check(db, f"SELECT id FROM items WHERE metric_l2({q}, v) <= 2", "range")
    for q in ["'{3,104}'", "'{3,104}'::smallint[]", "'{3,104}'::bigint[]"]:
        check(db, f"SELECT id FROM items WHERE tokens <&> {q} < 0.5", "range")
    with preferring_indexes(db):
        check(db, "SELECT id FROM items WHERE (v::int[] <-> ARRAY[3, 4]) < 2", "")


def test_subspaces(db):
    make_items(db, ARRAYS, 5000, distance="subspace")
    q = f"{ARRAYS.literal(POINT)}::real[]"
    subspace, weighted = (
        f"metric_subspace({q}, '{{1,5,8}}')",
        f"metric_weighted({q}, '{{1,0,2,0,0,1,1,9}}')",
    )
    for d in [f"v <-> {q}", f"v <-> {subspace}", f"{subspace} <-> v", f"v <-> {weighted}"]:
        r = db.value(f"SELECT {d} FROM items ORDER BY 1 OFFSET 9 LIMIT 1")
        check(db, f"SELECT id FROM items WHERE {d} <= {r}", "range")
        check(db, f"SELECT id FROM items ORDER BY {d} LIMIT 5", "order")


def test_whole_number_distances(db, rng):
    make_words(db, rng)
    d = "(word <~~> 'abcdéab')"
    for bound in ["2", "2::smallint", "2::bigint", "2.0", "2.5", "2::real", "2.5::float8"]:
        for op in ["<", "<="]:
            plan = check(db, f"SELECT id FROM words WHERE {d} {op} {bound}", "range")
            assert not any(node.get("Rows Removed by Filter") for node in plan.nodes)
    for condition in [
        f"{d} < 2.00000000000000000000001",
        f"{d} <= 0.3 * length('abcdéab')",
        f"{d} = 0",
        f"{d} = 2",
        f"{d} / 2 < 1",
        f"1 - {d} / 7.0 > 0.7",
        f"{d} <= 1 OR word <~~> 'eeeeeee' <= 1",
        f"({d} <= 2 AND id > 100) OR word <~~> 'eeeeeee' <= 1",
        f"{d} <= 2 AND word <~~> 'abcdeab' <= 2 AND {d} <= 3",
    ]:
        check(db, f"SELECT id FROM words WHERE {condition}", "range")
    for order in [d, f"{d} NULLS FIRST", f"-{d} DESC", f"-{d} DESC NULLS LAST", f"{d} / 2"]:
        check(db, f"SELECT id FROM words ORDER BY {order}, id LIMIT 10", "order")
    for score, searches in [
        (f"(9 - {d}) / 9.0", ""),
        (f"1 - {d} / 9.0", "order"),
        (f"(9 - {d}) / 9::float8", "order"),
    ]:
        check(db, f"SELECT id FROM words ORDER BY {score} DESC, id LIMIT 10", searches)
    check(db, f"SELECT {d} FROM words ORDER BY 1 FETCH FIRST 3 ROWS WITH TIES", "order")


def test_views_and_partial_and_expression_indexes(db, rng):
    make_words(db, rng)
    db.execute("""
        DROP INDEX words_word_idx;
        ALTER TABLE words ALTER word TYPE varchar(20);
        CREATE INDEX ON words USING metric (word) WHERE id > 100;
        CREATE INDEX ON words USING metric (upper(word));
        CREATE VIEW later AS SELECT id, word, word <~~> 'abcde' AS d FROM words WHERE id > 100;
        ANALYZE words""")
    check(db, "SELECT id FROM later WHERE d <= 1", "range")
    check(db, "SELECT id FROM later ORDER BY d, id LIMIT 5", "order")
    check(db, "SELECT id FROM words WHERE upper(word) <~~> 'ABCDE' <= 1", "range")
    check(db, "SELECT id FROM words WHERE word <~~> 'abcde' <= 1", "")
    assert not explain(db, "SELECT count(*) FROM later").of_type("Index Only Scan")


@pytest.fixture
def fuzzy_db(db):
    db.execute("CREATE EXTENSION fuzzystrmatch")
    return db


def test_fuzzystrmatch(fuzzy_db, rng):
    db = fuzzy_db
    make_words(db, rng)
    db.execute("CREATE INDEX ON words USING metric (lower(word)); ANALYZE words")
    for condition, searches in [
        ("levenshtein(word, 'abcdéab') <= 2", "range"),
        ("levenshtein('abcdéab', word, 1, 1, 1) < 3", "range"),
        ("levenshtein_less_equal(word, 'abcdéab', 2) <= 2", "range"),
        ("levenshtein_less_equal(word, 'abcdéab', 2) < 3", "range"),
        ("levenshtein_less_equal(word, 'abcdéab', 1, 1, 1, 4) <= 2", "range"),
        ("levenshtein_less_equal(word, 'abcdéab', 1) <= 2", ""),
        ("levenshtein(word, 'abcdéab', 0, 1, 1) <= 2", ""),
    ]:
        check(db, f"SELECT id FROM words WHERE {condition}", searches)
    nearest = "SELECT id FROM words ORDER BY {}, id LIMIT 5"
    check(db, nearest.format("levenshtein('abcdéab', lower(word))"), "order")
    check(db, nearest.format("levenshtein_less_equal(word, 'abcdéab', 1)"), "")

    text = "SELECT id FROM words WHERE levenshtein_less_equal(word, {0}, {1}) <= {1}"
    db.execute(f"PREPARE near(text, int) AS {text.format('$1', '$2')}")
    with settings(db, plan_cache_mode="force_generic_plan"):
        check(db, "EXECUTE near('abcde', 1)", "range", text.format("'abcde'", 1))


def test_a_function_that_only_shares_a_name(db, rng):
    make_words(db, rng)
    db.execute("""CREATE FUNCTION levenshtein(text, text) RETURNS int
                  LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN length($1); END'""")
    with preferring_indexes(db):
        check(db, "SELECT id FROM words WHERE levenshtein(word, 'abcde') <= 1", "")


def test_hashes(db):
    db.execute("""
        CREATE TABLE photos AS SELECT i AS id, hashint8extended(i / 4, 0) # i % 4 AS h
          FROM generate_series(1, 8000) i;
        ALTER TABLE photos ADD bits bit(64);
        UPDATE photos SET bits = h::bit(64);
        CREATE INDEX ON photos USING metric (h) WHERE id > 0;
        CREATE INDEX ON photos USING metric (bits);
        ANALYZE photos""")
    h, bits = db.rows("SELECT h, bits FROM photos WHERE id = 77")[0]
    for d in [
        f"bit_count(bits # B'{bits}')",
        f"bit_count(B'{bits}' # bits)",
        f"bits <^> B'{bits}'",
        f"bit_count((h # ({h}))::bit(64))",
        f"bit_count(h::bit(64) # ({h})::bit(64))",
        f"bit_count(B'{bits}' # h::bit(64))",
    ]:
        check(db, f"SELECT id FROM photos WHERE id > 0 AND {d} <= 4", "range")
        check(db, f"SELECT id FROM photos WHERE id > 0 ORDER BY {d}, id LIMIT 4", "order")
    check(db, f"SELECT id FROM photos WHERE id > 0 AND bit_count((h # ({h}))::bit(8)) <= 1", "")

    batch = f"""SELECT q, id FROM unnest(ARRAY[{h}, {h} # 8, 5, NULL]) q
                JOIN photos ON metric_hamming(h, q) <= 3 WHERE id > 0"""
    assert check(db, batch, "range").range_scans[0]["Actual Loops"] == 4


def test_first_query_of_a_connection(db, rng):
    make_words(db, rng)
    for query, searches in [
        ("SELECT id FROM words WHERE word <~~> 'abcde' <= 1", "range"),
        ("SELECT id FROM words ORDER BY metric_levenshtein('abcde', word) LIMIT 1", "order"),
    ]:
        with db.another() as fresh:
            assert explain(fresh, query).searches == searches
