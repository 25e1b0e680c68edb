"""A dead row never fails a query."""

from plans import explain, settings


def test_a_users_function_is_not_shown_a_dead_row(db):
    db.execute("""
        CREATE FUNCTION gap(a int, b int) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS $$
        BEGIN
          IF least(a, b) = 5000 AND greatest(a, b) = 5001 THEN RAISE 'dead row'; END IF;
          RETURN abs(a - b);
        END $$;
        SELECT metric_define('gap_ops', 'gap(int, int)');
        CREATE TABLE numbers WITH (autovacuum_enabled = off)
          AS SELECT generate_series(0, 9998, 2) AS n EXCEPT SELECT 5000;
        CREATE INDEX ON numbers USING metric (n gap_ops);
        INSERT INTO numbers VALUES (5000);
        DELETE FROM numbers WHERE n = 5000""")
    query = "SELECT n FROM numbers WHERE gap(n, 5001) <= 1"
    with settings(db, enable_seqscan="off"):
        assert explain(db, query).searches == "range"
        assert db.column(query) == [5002]


def test_dead_vectors_of_another_size_do_not_fail_a_query(db):
    db.execute("""
        CREATE TABLE items WITH (autovacuum_enabled = off)
          AS SELECT ARRAY[i, i]::real[] AS v FROM generate_series(1, 500) i;
        CREATE INDEX ON items USING metric (v);
        DELETE FROM items;
        SET enable_seqscan = off""")
    query = "SELECT v FROM items ORDER BY v <-> '{1,2,3}' LIMIT 3"
    assert explain(db, query).searches == "order"
    assert db.rows(query) == []
