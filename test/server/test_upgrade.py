"""Databases of the last release keep working under this library, before their update and after."""

import json
import os
import re
import zipfile
from pathlib import Path

import psycopg
import pytest
import release
from classes import CASE
from cluster import ROOT, wait_until
from table import INDEX, Table, force
from test_format import load
from test_migration import OWN_TYPES, assert_own_types_usable, run_pg_upgrade

# The first test to run builds the release.
pytestmark = pytest.mark.timeout(1800)

SAMPLES = Path(__file__).with_name("format_1_samples.zip")
with zipfile.ZipFile(SAMPLES) as samples:
    RELEASED_CASES = [CASE[name] for name in sorted({Path(n).stem for n in samples.namelist()})]

# Each relation has a column w and an index on it.
UNUSUAL = """
    CREATE ROLE "Some owner";
    CREATE SCHEMA "Odd schema" AUTHORIZATION "Some owner";
    CREATE TABLE "Odd schema"."a.b" AS SELECT md5(n::text) AS w FROM generate_series(1, 200) n;
    ALTER TABLE "Odd schema"."a.b" OWNER TO "Some owner";
    CREATE UNLOGGED TABLE unlogged AS TABLE "Odd schema"."a.b";
    CREATE MATERIALIZED VIEW filled AS TABLE "Odd schema"."a.b";
    CREATE MATERIALIZED VIEW unfilled AS TABLE "Odd schema"."a.b" WITH NO DATA;
    CREATE TABLE parted (w text) PARTITION BY HASH (w);
    CREATE TABLE part0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE part1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO parted TABLE unlogged;
    CREATE INDEX "near ""x"";" ON "Odd schema"."a.b" USING metric (w);
    CREATE INDEX ON unlogged USING metric (w);
    CREATE INDEX ON filled USING metric (w);
    CREATE INDEX ON unfilled USING metric (w);
    CREATE INDEX ON parted USING metric (w);
    CREATE TABLE unfinished AS SELECT ARRAY[1]::real[] AS v UNION ALL SELECT ARRAY[1, 2]"""

INDEXES = """SELECT c.oid::regclass::text FROM pg_class c JOIN pg_index ON indexrelid = c.oid
             WHERE relam = (SELECT oid FROM pg_am WHERE amname = 'metric')
               AND relkind = 'i' AND relpersistence <> 't' AND indisvalid"""


@pytest.fixture
def swappable(request):
    """Makes installations that start with the release's library. Request it before new_cluster."""

    def make(pg_config=None, stage=None):
        installation = release.SwappableInstallation(
            pg_config or os.environ["PG_CONFIG"], stage or os.environ["METRICDB_STAGE"]
        )
        request.addfinalizer(installation.remove)
        return installation

    return make


def extensions(db):
    has_pgvector = db.rows("SELECT FROM pg_available_extensions WHERE name = 'vector'")
    return ["metricdb", "metricdb_vector"] if has_pgvector else ["metricdb"]


def install_release(db):
    """Returns the cases that it can serve here."""
    for extension in extensions(db):
        db.execute(
            f"CREATE EXTENSION IF NOT EXISTS {extension} VERSION '{release.VERSION}' CASCADE"
        )
    return [case for case in RELEASED_CASES if case.install(db)]


def fill(db, rng, share=1):
    """Indexes of that share of the cases, and on users' types."""
    cases = install_release(db)[:: round(1 / share)]
    db.execute(OWN_TYPES)
    return [Table.create(db, case, rng, rows=case.rows // 10) for case in cases]


def write_and_vacuum(table):
    table.insert(10)
    table.update(0.02)
    table.delete(0.1)
    table.vacuum()


def assert_passed_over(db, tables):
    """Queries are right though the index is the plan that they are told to prefer."""
    for table in (table.through(db) for table in tables):
        query = table.nearest(10)
        with db.transaction():
            force(db, INDEX)
            assert table.index not in str(db.rows(f"EXPLAIN {query.text(table.name)}"))
            found = db.rows(query.text(table.name))
        query.assert_same(found, table.expected(query))


def assert_usable(db, tables):
    for table in (table.through(db) for table in tables):
        table.compare(table.nearest(10))
        write_and_vacuum(table)
        table.check()
        table.compare_random(1)


def update(db, names):
    """Returns the indexes that the commands say they rebuilt."""
    notices = db.record_notices()
    for extension in names:
        db.execute(f"ALTER EXTENSION {extension} UPDATE")
    assert {severity for severity, _, _ in notices} <= {"INFO"}, notices
    named = [text.removeprefix("rebuilding metric index ") for _, text, _ in notices]
    return sorted(db.column("SELECT unnest(%s::regclass[])::text", named))


def restart(clusters, stage):
    for cluster in clusters:
        cluster.stop()
    clusters[0].installation.use_library_of(stage)
    for cluster in clusters:
        cluster.start()


def catalog(cluster, database):
    """The definitions of the extensions' objects, without OIDs and in no particular order."""
    dump = cluster.run("pg_dump", "--binary-upgrade", "--schema-only", database)
    dump = re.sub(r"^(\\(un)?restrict |.*binary_upgrade_set_|.*frozenxid).*$", "", dump, flags=re.M)
    # An operator class's members, and the extensions that one requires, come in any order.
    dump = re.sub(r"ARRAY\[('.*')\]::pg_catalog.text", lambda a: str(sorted(a[1].split(","))), dump)
    objects = dump.split("\n-- Name: ")
    return sorted(sorted(filter(None, re.split(r"[ ,;]*\n", text))) for text in objects)


def test_update_in_place(swappable, new_cluster, rng):
    installation = swappable()
    primary = new_cluster(installation=installation, version=release.VERSION)
    with primary.connect() as db:
        tables = fill(db, rng)
        db.execute(UNUSUAL)
        with pytest.raises(psycopg.DataError):
            db.execute("CREATE INDEX CONCURRENTLY invalid ON unfinished USING metric (v)")
        db.execute("DELETE FROM unfinished")
        # As a concurrent build leaves it that fails late: writes reach it, and queries do not.
        db.execute("CREATE INDEX failed_late ON part0 USING metric (w)")
        db.execute(
            "UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'failed_late'::regclass"
        )
    standby = new_cluster(installation=installation, standby_of=primary)
    restart([primary, standby], installation.current)

    with primary.connect() as db, standby.connect() as replica, primary.connect() as bystander:

        def catch_up():
            position = db.value("SELECT pg_current_wal_flush_lsn()")
            done = "SELECT pg_last_wal_replay_lsn() >= %s"
            wait_until(lambda: replica.value(done, position), "the standby has caught up")

        notices = [db.record_notices(), replica.record_notices()]
        assert_passed_over(db, tables)
        for table in tables:
            write_and_vacuum(table.through(db))
        db.execute("INSERT INTO own TABLE own; INSERT INTO parted TABLE unlogged")
        db.execute("INSERT INTO unlogged VALUES ('new')")
        assert db.value("SELECT count(*) FROM parted WHERE w <~~> md5('1') <= 1") == 2
        assert_passed_over(db, tables)
        catch_up()
        assert_passed_over(replica, tables)
        for ((severity, _, hint),) in notices:
            assert severity == "WARNING"
            assert "ALTER EXTENSION metricdb UPDATE" in hint

        # These need no update.
        early = tables[:2]
        db.execute(f"REINDEX INDEX CONCURRENTLY {early[0].index}")
        db.execute(f"REINDEX INDEX {early[1].index}")
        assert_usable(db, early)
        bystander.execute("CREATE TEMP TABLE own (w text); CREATE INDEX ON own USING metric (w)")

        outdated = set(db.column(INDEXES)) - {table.index for table in early}
        assert update(db, extensions(db)) == sorted(outdated)
        assert not db.value(
            "SELECT indisvalid FROM pg_index WHERE indexrelid = 'failed_late'::regclass"
        )
        for index in outdated:
            db.execute("SELECT metric_index_check(%s, true)", [index])
        assert_own_types_usable(db)
        assert_usable(db, tables)
        catch_up()
        for table in (table.through(replica) for table in tables):
            table.compare(table.nearest(10))

    # A crash empties an unlogged index, from a copy that the update must have rebuilt too.
    primary.stop(cleanly=False)
    primary.start()
    with primary.connect() as db:
        assert db.value("SELECT rows FROM metric_index_info('unlogged_w_idx')") == 0


@pytest.mark.parametrize("order", [1, -1], ids=["metricdb_first", "metricdb_vector_first"])
def test_update_gives_the_catalog_of_a_new_installation(swappable, new_cluster, order):
    installation = swappable()
    cluster = new_cluster(installation=installation, version=release.VERSION)
    with cluster.connect() as db:
        names = extensions(db)
        db.execute(
            f"CREATE EXTENSION IF NOT EXISTS {names[-1]} VERSION '{release.VERSION}' CASCADE"
        )
        db.execute("CREATE DATABASE new")
    restart([cluster], installation.current)
    with cluster.connect() as db, cluster.connect("new") as new:
        update(db, names[::order])
        new.execute(f"CREATE EXTENSION {names[-1]} CASCADE")
    assert catalog(cluster, "postgres") == catalog(cluster, "new")


def test_released_scripts_are_unchanged():
    built = release.build(os.environ["PG_CONFIG"]).rglob("metricdb*.sql")
    frozen = (ROOT / "src/sql/released").iterdir()
    assert {f.name: f.read_text() for f in frozen} == {f.name: f.read_text() for f in built}


def test_the_release_refuses_an_index_that_has_missed_a_change(swappable, new_cluster, rng):
    installation = swappable()
    cluster = new_cluster(installation=installation, version=release.VERSION)
    with cluster.connect() as db:
        read, written, vacuumed = (
            Table.create(db, CASE["words"], rng, rows=300, name=name) for name in "abc"
        )
        vacuumed.delete(0.5)
    restart([cluster], installation.current)
    with cluster.connect() as db:
        assert_passed_over(db, [read])
        written.through(db).insert(1)
        vacuumed.through(db).vacuum()
    restart([cluster], installation.released)
    with cluster.connect() as db:
        read.through(db).check()
        for table in (written, vacuumed):
            with pytest.raises(psycopg.errors.IndexCorrupted, match="unknown format version"):
                table.through(db).check()


def test_pg_upgrade(swappable, new_cluster, rng):
    """The old server is the one that `make UPGRADE_FROM=...` names, or else the same version."""
    old_config = os.environ.get("METRICDB_OLD_CONFIG")
    installation = swappable(old_config, old_config and os.environ["METRICDB_OLD_STAGE"])
    old = new_cluster(
        initdb=["--data-checksums"], installation=installation, version=release.VERSION
    )
    with old.connect() as db:
        tables = fill(db, rng, share=0.25)
        names = extensions(db)
    new = new_cluster(initdb=["--data-checksums"])
    run_pg_upgrade(old, new)
    with new.connect() as db:
        assert_passed_over(db, tables)
        for table in tables:
            write_and_vacuum(table.through(db))
        assert update(db, names) == sorted(db.column(INDEXES))
        assert_own_types_usable(db)
        assert_usable(db, tables)


def test_dump_of_the_release_restores(swappable, new_cluster, rng):
    old = new_cluster(installation=swappable(), version=release.VERSION)
    with old.connect() as db:
        tables = fill(db, rng, share=0.25)
    old.run("pg_dump", "--format=custom", "--file=dump", "postgres")
    new = new_cluster()
    new.run("pg_restore", "--exit-on-error", "--dbname=postgres", old.folder / "dump")
    with new.connect() as db:
        assert_own_types_usable(db)
        assert_usable(db, tables)


def test_stored_indexes_of_format_1(new_cluster, rng):
    """Needs no git history."""
    cluster = new_cluster(version=release.VERSION, ignore_checksum_failure="on")
    tables, files = [], {}
    with cluster.connect() as db, zipfile.ZipFile(SAMPLES) as samples:
        for case in install_release(db):
            table = load(db, case, json.loads(samples.read(f"{case.name}.json")), rng)
            files[table.index_file()] = samples.read(f"{case.name}.index")
            tables.append(table)
    cluster.stop()
    for file, content in files.items():
        file.write_bytes(content)
    cluster.start()

    with cluster.connect() as db:
        assert_passed_over(db, tables)
        first = tables[0].through(db)
        info = "SELECT format_version, rows, pages * 8192 FROM metric_index_info(%s)"
        assert db.rows(info, first.index) == [(1, None, first.index_bytes())]
        with pytest.raises(psycopg.errors.IndexCorrupted, match="ALTER EXTENSION metricdb UPDATE"):
            first.check()
        assert update(db, extensions(db)[::-1]) == sorted(table.index for table in tables)
        for table in (table.through(db) for table in tables):
            table.compare(table.nearest(10))


@pytest.mark.parametrize("offset", [36, 160, 164], ids=["format", "features", "model_version"])
def test_index_of_a_later_release(new_cluster, rng, offset):
    cluster = new_cluster(ignore_checksum_failure="on")
    with cluster.connect() as db:
        table = Table.create(db, CASE["words"], rng, rows=100)
        file = table.index_file()
    cluster.stop()
    pages = bytearray(file.read_bytes())
    pages[offset] ^= 0x80
    file.write_bytes(pages)
    cluster.start()

    with cluster.connect() as db:
        assert_passed_over(db, [table])
        write_and_vacuum(table.through(db))
        db.execute(f"REINDEX INDEX {table.index}")
        assert_usable(db, [table])
