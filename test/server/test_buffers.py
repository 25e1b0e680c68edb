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
