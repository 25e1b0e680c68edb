"""Searches cooperate with the server's replacement of shared buffers."""


def test_searches_raise_usage_counts_while_pages_are_being_read(new_cluster):
    cluster = new_cluster()
    with cluster.connect() as db:
        db.execute("""CREATE EXTENSION pg_buffercache;
                      CREATE TABLE t AS SELECT md5(i::text) AS v FROM generate_series(1, 1000) i;
                      CREATE INDEX t_v ON t USING metric (v)""")
    cluster.stop()
    cluster.start()
    with cluster.connect() as db:
        db.execute("SET enable_seqscan = off")
        search = "SELECT v = md5('7') FROM t WHERE metric_levenshtein(v, md5('7')) <= 1"
        for _ in range(5):
            assert db.column(search) == [True]
        counts = db.column("""SELECT usagecount FROM pg_buffercache
                              WHERE relfilenode = pg_relation_filenode('t_v')""")
    # The metapage, a node, a region's head and its rows. 5 is the server's highest count.
    assert counts.count(5) >= 4


def test_search_and_vacuum_of_an_index_larger_than_the_buffers(new_cluster):
    """Both read ahead here, with read streams from PostgreSQL 17."""
    with new_cluster(shared_buffers="512kB").connect() as db:
        db.execute("""CREATE TABLE t AS SELECT i, md5(i::text) v FROM generate_series(1, 30000) i;
                      CREATE INDEX t_v ON t USING metric (v);
                      DELETE FROM t WHERE i % 3 = 0""")
        assert db.value("SELECT pg_relation_size('t_v')") > 1 << 20
        db.execute("VACUUM t")
        assert db.value("SELECT reltuples FROM pg_class WHERE relname = 't_v'") == 20000
        search = "SELECT i FROM t WHERE metric_levenshtein(v, md5('7')) <= 24 ORDER BY i"
        db.execute("SET enable_seqscan = off")
        assert "t_v" in str(db.rows(f"EXPLAIN {search}"))
        found = db.column(search)
        db.execute("RESET enable_seqscan; DROP INDEX t_v")
        assert found == db.column(search)
        assert len(found) > 1
