"""One plan picks its method by the values that it is given, and EXPLAIN ANALYZE says which."""

import pytest
from plans import check, explain
from points import DISTANCE, QUERY, ROWS, make_points

SMALL, LARGE, ABSENT = 7, 0, 9999


def check_generic(db, query, searches, methods):
    """Runs one generic plan for each tenant, as $1, in `methods`. The query value is $2."""
    db.execute(f"SET plan_cache_mode = force_generic_plan; PREPARE search (int, real[]) AS {query}")
    for tenant, method in methods.items():
        reference = query.replace("$1", str(tenant)).replace("$2", QUERY)
        plan = check(db, f"EXECUTE search ({tenant}, {QUERY})", searches, reference)
        assert plan.method == method, (query, tenant)
    db.execute("DEALLOCATE search")


@pytest.mark.parametrize(
    ("index", "condition"),
    [("btree (tenant)", "tenant = $1"), ("gin ((ARRAY[tenant]))", "ARRAY[tenant] @> ARRAY[$1]")],
    ids=["btree", "gin"],
)
def test_small_tenants_use_the_other_index(db, index, condition):
    make_points(db)
    db.execute(f"CREATE INDEX ON points USING {index}; ANALYZE points")
    methods = {SMALL: "other index", LARGE: "metric index", ABSENT: "other index"}
    rows = f"SELECT id FROM points WHERE {condition}"
    check_generic(db, f"{rows} ORDER BY v <-> $2 LIMIT 10", "order", methods)
    check_generic(
        db, f"{rows} AND v <-> $2 < 0.6 ORDER BY v <-> $2 LIMIT 10", "range order", methods
    )
    check_generic(db, f"{rows} AND v <-> $2 < 0.05", "range", methods)


def test_small_tenants_through_a_join(db):
    make_points(db)
    db.execute("CREATE INDEX ON points (id); CREATE INDEX ON owners (tenant)")
    methods = {SMALL: "other plan", LARGE: "metric index", ABSENT: "other plan"}
    rows = "SELECT id FROM points JOIN owners USING (id) WHERE owners.tenant = $1"
    check_generic(db, f"{rows} ORDER BY v <-> $2 LIMIT 10", "order", methods)
    check_generic(
        db, f"{rows} AND v <-> $2 < 0.6 ORDER BY v <-> $2 LIMIT 10", "range order", methods
    )
    check_generic(db, f"{rows} AND v <-> $2 < 0.05", "range", methods)


def test_the_other_index_below_a_one_time_filter(db):
    make_points(db)
    db.execute("CREATE INDEX ON points (tenant); ANALYZE points")
    rows = "SELECT id FROM points WHERE (SELECT true) AND tenant = $1"
    check_generic(db, f"{rows} ORDER BY v <-> $2 LIMIT 10", "order", {SMALL: "other index"})


def test_rescans_change_method_and_keep_no_memory(db):
    make_points(db)
    db.execute("CREATE INDEX ON points (tenant)")
    nearest = f"SELECT id FROM points WHERE tenant = n % 2 * n ORDER BY {DISTANCE}, id LIMIT 3"
    query = f"SELECT n, id FROM generate_series(1, $1) n, LATERAL ({nearest}) nearest"
    plan = check(db, query.replace("$1", "10") + " ORDER BY 1, 2", "order")
    assert plan.method == "metric index (loops=5); other index (loops=5)"

    memory = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts"
    with db.transaction():
        db.execute(f"DECLARE rows NO SCROLL CURSOR FOR {query.replace('$1', '400')}; MOVE 30 rows")
        before = db.value(memory)
        db.execute("MOVE 720 rows")
        assert db.value(memory) < before + (32 << 10)


def test_what_explain_analyze_shows(db):
    make_points(db)
    db.execute(
        "CREATE TABLE shared AS TABLE points; CREATE INDEX ON shared USING metric (tenant, v)"
    )
    query = f"SELECT id FROM points ORDER BY {DISTANCE} LIMIT 10"
    assert "Method" not in explain(db, query).scans[0]

    (scan,) = check(db, query, "order").scans
    assert scan["Index Name"] == "points_v_idx"
    assert (scan["Method"], scan["Search"]) == ("metric index", "exact")
    assert 10 <= scan["Distances Computed"] < 200
    assert 0 < scan["Rows Ruled Out by Distance"] <= ROWS - scan["Distances Computed"]
    assert scan["Rows Ruled Out by Filters"] == 0
    db.rows(query)
    assert db.value("SELECT distance_calls FROM metric_last_scan()") == scan["Distances Computed"]

    filtered = f"SELECT id FROM shared WHERE tenant = {SMALL} ORDER BY {DISTANCE} LIMIT 3"
    (scan,) = check(db, filtered, "order").scans
    assert scan["Index Filter"] == f"(tenant = {SMALL})"
    assert scan["Rows Ruled Out by Filters"] > 0

    starved = f"SELECT id FROM points WHERE id + 0 < 3 ORDER BY {DISTANCE} LIMIT 3"
    assert check(db, starved, "order").method == "metric index, then table"
