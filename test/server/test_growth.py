"""What an index costs in space, memory and work as its table grows and churns."""

import struct
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from classes import CASE, L2, Case, for_cases
from cluster import private_bytes
from table import Table
from traffic import Traffic, read
from values import Vectors

MB = 1 << 20
FLOAT4_OID = 700


def vector_table(db, rng, dimensions, **how):
    case = Case("items", "beyond_l2_ops", "real[]", L2, Vectors(dimensions))
    table = Table.create(db, case, rng, **how)
    db.execute("ALTER TABLE items ALTER v SET STORAGE EXTERNAL")
    return table


def insert_many(table, count):
    """Like table.insert(), without its oddities, and fast enough for large tables."""
    source, random = table.case.source, np.random.default_rng(table.rng.getrandbits(32))
    width = source.dimensions
    header = struct.pack(">hiiiiii", 1, 20 + 8 * width, 1, 0, FLOAT4_OID, width, 1)
    row = np.dtype([("header", "V26"), ("elements", [("bytes", ">i4"), ("x", ">f4")], width)])
    with table.db.cursor().copy(f"COPY {table.name} (v) FROM STDIN (FORMAT binary)") as copy:
        copy.write(b"PGCOPY\n\xff\r\n\0" + bytes(8))
        for start in range(0, count, 2000):
            rows = np.empty(min(2000, count - start), row)
            centres = random.choice(source.centres, len(rows)) + 300 * table.drift
            rows["header"], rows["elements"]["bytes"] = header, 4
            rows["elements"]["x"] = centres + 4 * random.random(centres.shape)
            copy.write(rows.tobytes())
        copy.write(b"\xff\xff")


@for_cases("words", "dna", "l2", "l2_filtered", "l2_wide")
def test_file_stops_growing_under_churn(db, case, rng, effort):
    table = Table.create(db, case, rng, rows=case.rows)

    def size_after(rounds):
        for _ in range(rounds):
            deleted = table.delete(0.3)
            table.vacuum()
            table.insert(deleted)
        return table.index_bytes()

    settled = size_after(effort(10, 20))
    assert size_after(effort(15, 300)) <= 1.25 * settled
    table.verify()


def test_space_of_a_mass_deletion_is_reused(db, rng, effort):
    table = vector_table(db, rng, 24, indexed=False)
    insert_many(table, effort(20_000, 500_000))
    db.execute(table.index_definition())
    size = table.index_bytes()
    deleted = table.delete(0.7)

    def insert_one(table):
        table.insert(1)

    with Traffic(db, [table], rng, [insert_one, read]) as traffic:
        traffic.wait_for(read, 1)
        table.vacuum()
        traffic.wait_for(read, 4)
    insert_many(table, deleted)
    # Without reuse it would be at least 1.7 times as large.
    assert table.index_bytes() <= 1.4 * size
    table.verify(1)


def test_index_that_drifted_works_about_as_little_as_a_fresh_one(db, rng, effort):
    table = vector_table(db, rng, 24)
    queries = []
    for table.drift in (0, 1):
        insert_many(table, effort(15_000, 50_000))
        queries += [table.nearest(10) for _ in range(5)]

    def work():
        counters = "SELECT pages_read, distance_calls FROM metric_last_scan()"
        return np.sum([table.compare(query) and db.rows(counters) for query in queries], (0, 1))

    table.check()
    grown = work()
    db.execute(f"REINDEX INDEX {table.index}")
    assert (grown <= 3 * work()).all()


def test_updating_another_column_of_wide_rows(db, rng, effort):
    table = vector_table(db, rng, 1536, indexed=False)
    rows = effort(3000, 20_000)  # several regions, since a split briefly doubles one
    insert_many(table, rows)
    db.execute(table.index_definition())
    size = table.index_bytes()
    position = db.value("SELECT pg_current_wal_insert_lsn()")

    db.execute("UPDATE items SET note = 1")
    wal_bytes = db.value("SELECT pg_current_wal_insert_lsn() - %s", position)
    assert table.index_bytes() <= 2.5 * size
    assert len(table.compare(table.nearest())) == rows
    table.vacuum()
    table.verify(1)

    assert wal_bytes / (rows * 1536 * 4) <= 4


@pytest.mark.parametrize(("megabytes", "workers"), [(16, 0), (2048, 2)])
def test_build_keeps_within_its_memory(new_cluster, rng, effort, megabytes, workers):
    cluster = new_cluster(dynamic_shared_memory_type="mmap", wal_level="minimal", max_wal_senders=0)
    with cluster.connect() as loader, cluster.connect() as db, ThreadPoolExecutor() as pool:
        table = vector_table(loader, rng, 128, indexed=False)
        insert_many(table, effort(80_000, 500_000))  # at least 40 MB of keys
        db.execute(f"SET maintenance_work_mem = '{megabytes}MB'")
        db.execute(f"SET max_parallel_maintenance_workers = {workers}")
        db.execute("SELECT metric_l2('{1}'::real[], '{1}')")
        pid = db.info.backend_pid
        private_before, private, shared, phases = private_bytes(pid), 0, 0, set()

        build = pool.submit(db.execute, table.index_definition())
        while wait([build], timeout=0.005).not_done:
            private = max(private, private_bytes(pid) - private_before)
            shared = max(shared, loader.value(SHARED_BYTES))
            phases.update(loader.column("SELECT phase FROM pg_stat_progress_create_index"))
        build.result()

        # The margin is for the catalog caches, and for what malloc has yet to give back.
        assert private <= (megabytes + 6) * MB
        assert shared <= 32 * MB
        assert (
            len([phase for phase in phases if phase and phase.startswith("building index: ")]) > 1
        )
        table.check()
        table.compare(table.nearest(10))


SHARED_BYTES = """SELECT coalesce(sum((pg_stat_file('pg_dynshmem/' || name, true)).size), 0)
                  FROM pg_ls_dir('pg_dynshmem') name"""


def test_rescans_release_their_memory(db, rng):
    table = Table.create(db, CASE["l2"], rng, rows=3000)
    used = "(SELECT sum(used_bytes) FROM pg_get_backend_memory_contexts() WHERE probe.id > 0)"
    usage = table.by_index(
        f"""SELECT CASE WHEN probe.id IN (100, 1000) THEN {used} END
            FROM (SELECT id, v FROM l2 WHERE id <= 1000 OFFSET 0) probe,
            LATERAL (SELECT count(*) FROM (SELECT FROM l2 ORDER BY v <-> probe.v LIMIT 20) near
                     HAVING count(*) > 0) nearest"""
    )
    early, late = (bytes for (bytes,) in usage if bytes)
    assert late - early < 256 << 10
