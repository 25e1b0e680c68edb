"""What a connection remembers of an index, and what an index keeps after errors and deletions."""

import psycopg
import pytest
from classes import CASE
from table import INDEX, Table, force


@pytest.mark.parametrize("name", ["l2", "words", "word_sets"])
@pytest.mark.parametrize("savepoint", [False, True], ids=["transaction", "savepoint"])
def test_the_model_of_a_discarded_copy_is_not_used(new_cluster, rng, name, savepoint):
    cluster = new_cluster(allow_in_place_tablespaces="on")
    with cluster.connect() as db:
        db.execute("CREATE TABLESPACE other LOCATION ''")
        table = Table.create(db, CASE[name], rng)
        table.oddities = 0

        def train_a_copy_and_then_the_index():
            with db.transaction(force_rollback=True):
                db.execute(f"ALTER INDEX {table.index} SET TABLESPACE other")
                table.drift = 1
                table.insert(100)
            table.drift = 0
            table.insert(100)

        if savepoint:
            with db.transaction():
                train_a_copy_and_then_the_index()
        else:
            train_a_copy_and_then_the_index()
    with cluster.connect() as db:
        table.through(db).verify()


def test_truncation_leaves_no_calibration_behind(db):
    db.execute("CREATE TEMP TABLE t (v real[]); CREATE INDEX t_v ON t USING metric (v)")
    db.execute("SET metricdb.recall = 0.9")
    size = "SELECT used_bytes FROM pg_backend_memory_contexts WHERE name = 'TopMemoryContext'"
    query = "SELECT FROM t ORDER BY v <-> '{1,1}' LIMIT 1"

    def search_anew(times):
        for _ in range(times):
            with db.transaction():
                force(db, INDEX)
                db.execute("TRUNCATE t; INSERT INTO t VALUES ('{1,2}')")
                db.execute(query)
                assert db.value("SELECT pg_stat_get_xact_numscans('t_v'::regclass)") > 0
        return db.value(size)

    settled = search_anew(20)
    assert search_anew(100) - settled < 50_000


EDITS = """
    CREATE FUNCTION edits(a text, b text) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS $$
    DECLARE refused text := current_setting('test.refused', true);
    BEGIN
      IF a LIKE refused OR b LIKE refused THEN RAISE 'refused: %, %', a, b; END IF;
      RETURN a <~~> b;
    END $$;
    SELECT metric_define('edits_ops', 'edits(text, text)');
"""


def add_words(db, prefix, count):
    db.execute(
        "INSERT INTO t SELECT %s || left(md5(n::text), 8) FROM generate_series(1, %s) n",
        [prefix, count],
    )


def assert_finds_nearest(db, distance):
    query = f"SELECT {distance} FROM t ORDER BY 1 LIMIT 5"
    with db.transaction():
        force(db, INDEX)
        assert "t_w" in "".join(db.column(f"EXPLAIN {query}"))
        found = db.column(query)
    assert found == sorted(db.column(f"SELECT {distance} FROM t"))[:5]
    db.execute("SELECT metric_index_check('t_w', true)")


def pivots(db):
    return db.value("SELECT pivots FROM metric_index_info('t_w')")


def test_a_function_is_not_given_values_that_vacuum_has_removed(db):
    db.execute(EDITS + "CREATE TABLE t (w text)")
    add_words(db, "gone", 600)
    db.execute("CREATE INDEX t_w ON t USING metric (w edits_ops)")
    add_words(db, "kept", 100)
    db.execute("DELETE FROM t WHERE w LIKE 'gone%'")
    db.execute("SET test.refused = '%'")
    db.execute("VACUUM t")
    db.execute("SET test.refused = 'gone%'")
    assert_finds_nearest(db, "edits(w, 'kept0')")
    add_words(db, "later", 10)
    assert pivots(db) > 0
    assert_finds_nearest(db, "edits(w, 'kept0')")


def test_vacuum_drops_the_pivots_of_deleted_texts(db):
    db.execute("CREATE TABLE t (w text)")
    add_words(db, "a" * 20, 300)
    add_words(db, "b" * 20, 300)
    db.execute("CREATE INDEX t_w ON t USING metric (w) WITH (pivots = 40)")
    db.execute("DELETE FROM t WHERE w LIKE 'a%'")
    db.execute("VACUUM t")
    assert 0 < pivots(db) < 40
    assert_finds_nearest(db, "w <~~> 'bbbbbbbbbbbbbbbbbbbb0'")
    add_words(db, "c" * 20, 10)
    assert_finds_nearest(db, "w <~~> 'bbbbbbbbbbbbbbbbbbbb0'")


def test_inserts_that_fail_in_a_split_do_not_enlarge_the_index(db):
    db.execute(EDITS + "CREATE TABLE t (w text) WITH (autovacuum_enabled = off)")
    add_words(db, "old", 100)
    db.execute("CREATE INDEX t_w ON t USING metric (w edits_ops)")
    # Only a split measures a row again after its insert.
    add_words(db, "bad", 1)
    db.execute("SET test.refused = 'bad%'")
    sizes = []
    for n in range(250):
        try:
            db.execute("INSERT INTO t VALUES ('new' || left(md5(%s), 8))", [str(n)])
        except psycopg.errors.RaiseException:
            sizes.append(db.value("SELECT pg_relation_size('t_w')"))
    assert len(sizes) > 20
    assert sizes[-1] == sizes[0]
    db.execute("RESET test.refused")
    add_words(db, "later", 10)
    assert_finds_nearest(db, "edits(w, 'new0')")
