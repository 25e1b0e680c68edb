"""Row security, shards, and life beside other extensions."""

import re

import psycopg
import pytest
from cluster import wait_until
from plans import (
    ARRAYS,
    PGVECTOR,
    answer,
    check,
    explain,
    make_items,
    make_words,
    preferring_indexes,
    rows_read,
)

D = f"v <-> {ARRAYS.literal([0] * 8)}"
OTHER_CLIENTS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'postgres_fdw'"


def restrict_to_even_rows(db, table):
    db.execute(f"""
        ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
        CREATE POLICY even ON {table} USING (id % 2 <> 1);
        SET ROLE pg_read_all_data""")


def test_orderings_keep_the_index_under_row_security(db):
    make_items(db, ARRAYS, 5000, key="tenant, v")
    restrict_to_even_rows(db, "items")
    for query in [
        f"SELECT id FROM items ORDER BY {D} LIMIT 10",
        f"SELECT id FROM items WHERE tenant = 8 ORDER BY {D} LIMIT 3",
        f"SELECT id FROM items WHERE {D} < 0.45 ORDER BY {D} LIMIT 3",
    ]:
        assert_shows_no_work(db, check(db, query, "order"))
        assert {row % 2 for row in db.column(query)} == {0}


def assert_shows_no_work(db, plan):
    for scan in plan.scans:
        assert not {"Method", "Distances Computed", "Rows Ruled Out by Distance"} & set(scan)
        assert not scan.get("Rows Removed by Filter")
    assert db.value("SELECT distance_calls FROM metric_last_scan()") is None


def test_a_range_runs_before_a_policy_only_if_nothing_can_leak(db):
    make_items(db, ARRAYS, 5000, key="tenant, v")
    near = f"SELECT id FROM items WHERE {D} < 0.45"
    queries = [near, f"{near} OR v <-> {ARRAYS.literal([0.3] * 8)} < 0.45"]

    def assert_searches(searches):
        db.execute("SET ROLE pg_read_all_data")
        for query in queries:
            with preferring_indexes(db):
                assert_shows_no_work(db, check(db, query, searches))
        db.execute("RESET ROLE")

    restrict_to_even_rows(db, "items")
    assert_searches("")
    db.execute("""ALTER POLICY even ON items USING (tenant = current_setting('test.tenant')::int);
                  SET test.tenant = 8""")
    assert_searches("range")
    db.execute("CREATE POLICY also ON items AS RESTRICTIVE USING (id % 3 = 0)")
    assert_searches("")
    db.execute("ALTER FUNCTION metric_l2 LEAKPROOF")
    assert_searches("range")


def test_the_work_of_a_privileged_search_stays_hidden(db):
    make_items(db, ARRAYS, 5000)
    db.execute(f"""CREATE FUNCTION near() RETURNS bigint LANGUAGE sql SECURITY DEFINER
                   RETURN (SELECT count(*) FROM items WHERE {D} < 0.3)""")
    restrict_to_even_rows(db, "items")
    db.execute("SELECT near()")
    assert db.value("SELECT distance_calls FROM metric_last_scan()") is None
    db.execute("RESET ROLE")
    assert db.value("SELECT pages_read FROM metric_last_scan()") > 0


def test_hidden_rows_raise_no_errors(db):
    make_items(db, ARRAYS, 500)
    db.execute("DELETE FROM items WHERE id % 2 = 0; ALTER FUNCTION metric_l2 LEAKPROOF")
    restrict_to_even_rows(db, "items")
    with preferring_indexes(db):
        check(db, "SELECT id FROM items WHERE v <-> '{1,2}' < 9", "range")
        check(db, "SELECT id FROM items ORDER BY v <-> '{1,2}' LIMIT 1", "order")


def test_searches_need_no_privilege_on_our_functions(vector_db):
    make_items(vector_db, PGVECTOR, 5000)
    for function in vector_db.column(
        "SELECT oid::regprocedure::text FROM pg_proc WHERE proname LIKE 'metric%'"
    ):
        vector_db.execute(f"REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC")
    vector_db.execute("SET ROLE pg_read_all_data")
    d = f"v <-> {PGVECTOR.literal([0] * 8)}"
    check(vector_db, f"SELECT id FROM items ORDER BY {d} LIMIT 3", "order")
    check(vector_db, f"SELECT id FROM items WHERE {d} < 0.3", "range")


def test_estimates_tell_nothing_of_unreadable_rows(db):
    make_items(db, ARRAYS, 5000)

    def estimates(table):
        queries = (f"SELECT FROM {table} WHERE {D} < {radius}" for radius in (0.1, 9))
        return {explain(db, query).nodes[0]["Plan Rows"] for query in queries}

    assert len(estimates("items")) == 2
    db.execute("""CREATE VIEW some_items AS SELECT * FROM items WHERE id < 4000;
                  GRANT SELECT ON some_items TO pg_monitor; SET ROLE pg_monitor""")
    assert len(estimates("some_items")) == 1
    db.execute("RESET ROLE")
    restrict_to_even_rows(db, "items")
    assert len(estimates("items")) == 1


@pytest.fixture
def numbers(db):
    """A user's metric that refuses the value in the setting test.refused."""
    db.execute("""
        CREATE FUNCTION gap(a int, b int) RETURNS float8 LANGUAGE plpgsql IMMUTABLE STRICT AS $$
          BEGIN
            IF current_setting('test.refused', true) IN ((a % 2)::text, (b % 2)::text) THEN
              RAISE 'saw % and %', a, b;
            END IF;
            RETURN abs(a - b);
          END $$;
        CREATE OPERATOR CLASS gap_ops FOR TYPE int USING metric AS FUNCTION 1 gap(int, int);
        CREATE TABLE numbers AS SELECT generate_series(1, 2000) AS id;
        CREATE INDEX ON numbers USING metric (id gap_ops);
        ANALYZE numbers""")
    return [
        ("SELECT id FROM numbers WHERE gap(id, 100) <= 4", "range"),
        ("SELECT gap(id, 100) FROM numbers ORDER BY 1 LIMIT 5", "order"),
    ]


def test_a_users_function_sees_no_hidden_row(db, numbers):
    for query, searches in numbers:
        check(db, query, searches)
    with db.another() as reader:
        restrict_to_even_rows(reader, "numbers")
        reader.execute("SET test.refused = 1")
        for query, _ in numbers:
            check(reader, query, "")
        reader.execute("RESET test.refused")
        db.execute("ALTER FUNCTION gap LEAKPROOF")
        for query, searches in numbers:
            assert explain(reader, query).searches == searches


def test_planning_shows_a_users_function_no_dead_row(db, numbers):
    db.execute("DELETE FROM numbers WHERE id % 2 = 1; SET test.refused = 1")
    assert explain(db, numbers[0][0]).searches == "range"


def test_a_class_goes_with_its_function(db, numbers):
    members = """SELECT count(*) FROM pg_amproc JOIN pg_opfamily family ON amprocfamily = family.oid
                 WHERE opfname = 'gap_ops'"""
    assert db.value(members) == 1
    db.execute("DROP FUNCTION gap CASCADE")
    assert db.value(members) == 0


def test_a_class_survives_a_dump(cluster, db, numbers):
    dump = cluster.folder / "class.dump"
    cluster.run("pg_dump", "-Fc", "-f", dump, db.info.dbname)
    cluster.run("pg_restore", "--clean", "--exit-on-error", "-d", db.info.dbname, dump)
    db.execute("ANALYZE")
    for query, searches in numbers:
        check(db, query, searches)


def test_internal_objects_refuse_direct_use(db, rng):
    make_words(db, rng, 10)
    for query in [
        "SELECT 'x'::metric_search",
        "SELECT FROM words WHERE word <@@ NULL::metric_search",
        "SELECT FROM words ORDER BY word <@@> NULL::metric_search LIMIT 1",
    ]:
        with preferring_indexes(db), pytest.raises(psycopg.errors.FeatureNotSupported):
            db.execute(query)


def test_shards(db, new_cluster):
    db.execute("""CREATE EXTENSION postgres_fdw;
                  CREATE TABLE items (id int, tenant int, v real[]) PARTITION BY RANGE (id)""")
    shards = []
    for number in range(2):
        cluster = new_cluster()
        shard = cluster.connect()
        shards.append(shard)
        make_items(shard, ARRAYS, 10_000)
        shard.execute(f"""
            UPDATE items SET id = id + {number * 10_000}, v[1] = v[1] + {number} / 10.0;
            ANALYZE items""")
        shard.execute("VACUUM items")
        db.execute(f"""
            CREATE SERVER shard{number} FOREIGN DATA WRAPPER postgres_fdw OPTIONS
              (host '{cluster.folder}', port '5432', dbname 'postgres', extensions 'metricdb');
            CREATE USER MAPPING FOR CURRENT_USER SERVER shard{number} OPTIONS (user 'postgres');
            CREATE FOREIGN TABLE items{number} PARTITION OF items
              FOR VALUES FROM ({number * 10_000 + 1}) TO ({number * 10_000 + 10_001})
              SERVER shard{number} OPTIONS (table_name 'items')""")
    db.execute("ANALYZE items; CREATE TABLE whole AS SELECT * FROM items")

    def index_rows_read():
        counts = []
        for number, shard in enumerate(shards):
            # The connection reports its counts when it ends.
            db.execute(f"SELECT postgres_fdw_disconnect('shard{number}')")
            wait_until(lambda shard=shard: shard.value(OTHER_CLIENTS) == 0, "the shard is idle")
            counts.append(shard.value("SELECT idx_tup_read FROM pg_stat_user_indexes"))
            shard.execute("SELECT pg_stat_reset()")
        return counts

    index_rows_read()
    for text in [
        f"SELECT id FROM {{}} ORDER BY {D} LIMIT 10",
        f"SELECT id FROM {{}} WHERE {D} < 0.4 ORDER BY id",
    ]:
        query, reference = text.replace("{}", "items"), text.replace("{}", "whole")
        assert answer(db, query, True) == answer(db, reference, True) != []
        counts = index_rows_read()
        assert 0 < min(counts) <= max(counts) <= 100
        assert sum(map(rows_read, explain(db, query, True).of_type("Foreign Scan"))) <= 100
        index_rows_read()
    for shard in shards:
        shard.close()


NEIGHBOURS = {
    "pg_trgm": ["'cat' <-> 'cart'::text", "'cat' % 'cart'::text", "'cat'::text <<-> 'a cart'"],
    "fuzzystrmatch": ["levenshtein('cat', 'cart')", "levenshtein_less_equal('a', 'xyz', 1)"],
    "cube": ["cube(ARRAY[1, 2]) <-> '(3,4)'", "'(1,2)' <=> cube(3)", "cube(1) <#> cube(3)"],
    "intarray": ["ARRAY[1, 2] && '{2}'", "ARRAY[1, 2] @@ '1&2'", "ARRAY[1, 2] & ARRAY[2]"],
    "btree_gist": ["1 <-> 5", "1::bigint <-> '5'", "1.5::real <-> 2", "date '2020-1-1' <-> now()"],
    "vector": [
        "'[1,2]'::vector <-> '[3,4]'",
        "'[1,2]' <=> '[3,4]'::halfvec",
        "'[1,2]'::vector <#> '[3,4]'::vector",
        "'[1,2]'::vector <+> '[3,4]'",
        "'[1,2]'::vector <-> ARRAY[3, 4]::vector",
        "l2_distance('[1,2]'::vector, '[3,4]')",
        "B'101' <~> '111'",
        "B'101' <%> B'111'",
        "hamming_distance('101', '111')",
    ],
}


@pytest.mark.parametrize("metricdb_first", [False, True])
def test_other_extensions_keep_their_meaning(empty_db, metricdb_first):
    db = empty_db
    available = db.column("SELECT name FROM pg_available_extensions")
    neighbours = {name: NEIGHBOURS[name] for name in NEIGHBOURS if name in available}

    def meanings():
        """Each expression as parsed, with the OIDs of its operators and functions."""
        trees = []
        for expression in (each for listed in neighbours.values() for each in listed):
            db.execute(f"CREATE VIEW parsed AS SELECT {expression}")
            tree = db.value("SELECT ev_action FROM pg_rewrite WHERE ev_class = 'parsed'::regclass")
            trees.append(re.findall(r":(?:opno|funcid|consttype|resulttype) \d+", tree))
            db.execute("DROP VIEW parsed")
        return trees

    if metricdb_first:
        db.execute("CREATE EXTENSION metricdb")
    for name in neighbours:
        db.execute(f"CREATE EXTENSION {name}")
    db.execute("CREATE EXTENSION IF NOT EXISTS metricdb")
    beside_metricdb = meanings()
    db.execute("DROP EXTENSION metricdb")
    assert meanings() == beside_metricdb
