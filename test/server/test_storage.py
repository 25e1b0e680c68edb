"""What a connection remembers of an index, and what an index keeps after errors and deletions."""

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
