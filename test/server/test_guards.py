"""A query that succeeds without the index succeeds with it, and gives the same rows."""

from pathlib import Path

import psycopg
import pytest
from plans import answer, check, explain, make_words, settings, without_indexes
from points import DISTANCE, QUERY, make_parts, make_points

# Both fail while app.query is empty. The server's own estimates do not look into a subquery.
SETTING = "current_setting('app.query')::real[]"
HIDDEN_SETTING = f"(SELECT {SETTING})"


@pytest.fixture
def points(db):
    make_points(db)
    db.execute("SET app.query = ''")


def check_any_plan(db, query):
    """For a query that the index may leave alone."""
    return check(db, query, explain(db, query).searches)


def test_guards_in_planning(db, points):
    is_set = "current_setting('app.query') <> ''"
    guarded = f"SELECT id FROM points WHERE {is_set} AND v <-> {SETTING} < 0.05"
    ordered = f"SELECT id FROM points WHERE {is_set} ORDER BY v <-> {SETTING} LIMIT 3"
    optional = f"SELECT count(*) FROM points WHERE NOT {is_set} OR v <-> {SETTING} < 0.05"
    for value, methods in [("", set()), (QUERY.strip("'"), {"metric index"})]:
        db.execute("SELECT set_config('app.query', %s, false)", [value])
        for query, searches in [(guarded, "range"), (ordered, "order")]:
            scans = check(db, query, searches).scans
            assert {scan["Method"] for scan in scans if "Method" in scan} == methods
        check_any_plan(db, optional)


def test_guards_in_joins(db, points):
    db.execute(f"""
        CREATE TABLE requests AS
          SELECT * FROM (VALUES ('point', {QUERY}, 20), ('word', 'hello', 0)) r (kind, query, n);
        ANALYZE requests""")
    for condition in [
        "kind = 'point' AND v <-> query::real[] < 0.05",
        f"n <> 0 AND {DISTANCE} < 1.0 / n",
    ]:
        for query in [
            f"SELECT kind, id FROM requests JOIN points ON {condition}",
            f"SELECT kind, id FROM requests LEFT JOIN points ON {condition}",
            f"SELECT kind FROM requests WHERE NOT EXISTS (SELECT FROM points WHERE {condition})",
        ]:
            assert check(db, query, "range").method == "metric index"


def test_guards_in_joins_with_partitions(db, points):
    db.execute(f"""
        CREATE TABLE halves (LIKE points) PARTITION BY RANGE (id);
        CREATE TABLE unindexed PARTITION OF halves FOR VALUES FROM (MINVALUE) TO (3);
        CREATE TABLE indexed PARTITION OF halves DEFAULT;
        INSERT INTO halves SELECT * FROM points;
        CREATE INDEX ON indexed USING metric (v);
        CREATE TABLE requests AS
          SELECT * FROM (VALUES ('point', {QUERY}), ('word', 'hello')) r (kind, query);
        ANALYZE halves, requests""")
    condition = "kind = 'point' AND v <-> query::real[] < 0.05"
    check_any_plan(db, f"SELECT kind, id FROM requests LEFT JOIN halves ON {condition}")


def test_guards_among_the_tables_own_conditions(db, points):
    make_parts(db)
    for table in ["points", "parts"]:
        none = f"SELECT id FROM {table} WHERE id < 0"
        check(db, f"{none} AND v <-> {HIDDEN_SETTING} < 0.05", "range")
        check(db, f"{none} AND {DISTANCE} < (SELECT 1.0 / (min(id) - 1) FROM owners)", "range")
        check(db, f"{none} ORDER BY v <-> {SETTING} LIMIT 3", "order")
        check(db, f"{none} ORDER BY v <-> '{{1,2}}' LIMIT 3", "order")

    # One row is enough to raise the error.
    with pytest.raises(psycopg.DataError, match="malformed array literal"):
        db.rows(f"SELECT id FROM points WHERE id < 2 ORDER BY v <-> {SETTING} LIMIT 3")


def test_a_guarded_value_of_a_filter_column(db, points):
    db.execute("DROP INDEX points_v_idx; CREATE INDEX ON points USING metric (tenant, v)")
    tenant = "(SELECT current_setting('app.query')::int)"
    rows = f"SELECT id FROM points WHERE id < 0 AND tenant = {tenant}"
    check(db, f"{rows} ORDER BY {DISTANCE} LIMIT 3", "order")


def test_a_range_guards_the_next(db, points):
    radius = "(SELECT 1.0 / (min(id) - 1) FROM owners)"
    check(db, f"SELECT id FROM points WHERE {DISTANCE} < -1 AND {DISTANCE} < {radius}", "range")


@pytest.mark.parametrize("table", ["points", "parts"])
def test_a_join_that_leaves_no_row(db, points, table):
    make_parts(db)
    query = f"""SELECT id FROM {table} JOIN owners USING (id) WHERE owners.tenant + 0 < 0
                ORDER BY v <-> {SETTING} LIMIT 3"""
    if table == "points":
        assert check(db, query, "order").method == "other plan"
    else:
        check_any_plan(db, query)


@pytest.mark.parametrize(
    "join",
    ["JOIN owners ON owners.id = p.id + 0 / p.tenant", ", generate_series(0, 0 / p.tenant)"],
    ids=["condition", "lateral"],
)
def test_a_costly_condition_guards_a_join(db, points, join):
    db.execute("""
        CREATE FUNCTION has_owner(tenant int) RETURNS bool IMMUTABLE LANGUAGE plpgsql
          AS 'BEGIN RETURN tenant <> 0; END'""")
    query = f"""SELECT p.id FROM points p {join}
                WHERE {DISTANCE} < 0.9 AND has_owner(p.tenant) ORDER BY {DISTANCE} LIMIT 3"""
    check(db, query, "range order")


def test_costly_columns_are_computed_only_for_results(db, points):
    few = "FROM points WHERE id + 0 <= 30"
    farthest = db.value(f"SELECT id {few} ORDER BY {DISTANCE} DESC LIMIT 1")
    db.execute(f"""
        CREATE FUNCTION costly(id int) RETURNS int STABLE LANGUAGE plpgsql
          AS 'BEGIN RETURN 100 / (id - {farthest}); END'""")
    for limit in ["LIMIT 2", "LIMIT 2 FOR UPDATE", "FETCH FIRST 2 ROWS WITH TIES"]:
        plan = check(db, f"SELECT id, costly(id) {few} ORDER BY {DISTANCE} {limit}", "order")
        assert plan.method == "metric index, then table"


def test_a_limit_that_is_null_for_some_rows(db, rng):
    make_words(db, rng)
    make_parts(db, "words", "word")
    db.execute("CREATE TABLE ids AS SELECT id FROM words; CREATE INDEX ON ids (id); ANALYZE ids")
    requests = "(VALUES (1, NULL::int, 'abc'), (2, 3, 'cab'), (3, 297, 'cab'), (4, NULL, 'e'))"
    for source in ["words", "parts", "words JOIN ids USING (id)"]:
        for last_key in ["id", "id + (SELECT 0 * id)"]:
            nearest = f"SELECT id FROM {source} ORDER BY word <~~> query, {last_key} LIMIT k"
            query = f"SELECT n, id FROM {requests} r (n, k, query), LATERAL ({nearest}) nearest"
            check(db, f"{query} ORDER BY 1, 2", "order")


def test_a_hashed_subquery_that_depends_on_an_outer_row(db):
    make_points(db, 4000)
    make_parts(db)
    shared = "id % 3 = 0 OR id IN (SELECT id FROM owners WHERE id % 4 = reader.id % 4)"
    for source in ["points", "parts", "(TABLE parts0 UNION ALL TABLE parts1) both_parts"]:
        query = f"""
            SELECT reader.id, nearest.id FROM (SELECT * FROM points WHERE id <= 12) reader,
              LATERAL (SELECT id FROM {source} WHERE {shared} ORDER BY v <-> reader.v LIMIT 10)
              AS nearest ORDER BY 1, 2"""
        plan = check(db, query, "order") if source == "points" else check_any_plan(db, query)
        assert "hashed" in str(plan.nodes)


def make_numbers(db):
    """numbers(id, n) with a user's metric, which reports each call. NULL would count as 500."""
    db.execute("""
        CREATE FUNCTION gap(a int, b int) RETURNS float8 IMMUTABLE STRICT LANGUAGE plpgsql
          AS $$BEGIN RAISE DEBUG 'gap'; RETURN abs(coalesce(a, 500) - coalesce(b, 500)); END$$;
        SELECT metric_define('gap_ops', 'gap(int, int)');
        CREATE TABLE numbers AS SELECT i AS id, i AS n FROM generate_series(1, 3000) i;
        CREATE INDEX ON numbers USING metric (n gap_ops);
        ANALYZE numbers""")


def test_a_query_value_too_long_for_a_key(db, rng):
    make_words(db, rng, 300)
    db.execute("""
        CREATE FUNCTION length_gap(a text, b text) RETURNS int IMMUTABLE STRICT LANGUAGE plpgsql
          AS 'BEGIN RETURN abs(octet_length(a) - octet_length(b)); END';
        SELECT metric_define('length_ops', 'length_gap(text, text)');
        CREATE INDEX ON words USING metric (word length_ops);
        SET enable_seqscan = off""")
    distance = "length_gap(word, repeat('x', 1100000))"
    for query, searches in [
        (f"SELECT id FROM words ORDER BY {distance}, id LIMIT 3", "order"),
        (f"SELECT id FROM words WHERE {distance} < 1099991", "range"),
    ]:
        assert check(db, query, searches).method == "metric index, then table"
    check(db, "SELECT id FROM words WHERE word <~~> repeat('ab', 500000) <= 2", "range")


def peak_bytes(db):
    status = Path(f"/proc/{db.info.backend_pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) << 10


@pytest.mark.parametrize("junction", [" AND ", " OR "])
def test_planning_a_thousand_ranges(db, junction):
    make_numbers(db)
    notices = db.record_notices()
    radius = 1200 if junction == " AND " else 0
    ranges = junction.join(f"gap(n, {1000 + i}) <= {radius}" for i in range(1000))
    query = f"SELECT id FROM numbers WHERE id % 100 = 0 AND ({ranges})"

    memory = peak_bytes(db)
    with settings(db, client_min_messages="debug1"):
        explain(db, query)
    assert 0 < sum(text == "gap" for _, text, _ in notices) < 1000
    assert peak_bytes(db) < memory + (50 << 20)
    check_any_plan(db, query)


def test_a_function_that_is_no_longer_strict(db):
    make_numbers(db)
    db.execute("ALTER FUNCTION gap CALLED ON NULL INPUT")
    for has_null_keys in [False, True]:
        for value in ["502", "NULL", "(SELECT NULL::int)"]:
            distance = f"gap(n, {value})"
            for query in [
                f"SELECT id FROM numbers WHERE {distance} <= 3",
                f"SELECT id FROM numbers ORDER BY {distance}, id LIMIT 8",
            ]:
                with without_indexes(db):
                    expected = answer(db, query, ordered=False)
                assert len(expected) >= 7 and ("(0,)" in expected) == has_null_keys
                with settings(db, enable_seqscan="off"):
                    plan = check_any_plan(db, query)
                if plan.scans and (has_null_keys or value != "502"):
                    assert plan.method == "metric index, then table"
        db.execute("INSERT INTO numbers VALUES (0, NULL)")
