"""pg_dump and pg_upgrade keep every kind of index working."""

import os

import pytest
from classes import available_cases
from cluster import Installation
from table import Table


def fill(db, rng):
    tables = [Table.create(db, case, rng, rows=case.rows // 10) for case in available_cases(db)]
    for table in tables:
        table.insert(10)
    return tables


def assert_usable(db, tables):
    for table in tables:
        table = table.through(db)
        table.verify(1)
        table.change()
        table.vacuum()
        table.verify(1)


def test_dump_and_restore(new_cluster, rng):
    cluster = new_cluster()
    with cluster.connect() as db:
        tables = fill(db, rng)
        db.execute("CREATE DATABASE restored")
    cluster.run("pg_dump", "--format=custom", "--file=dump", "postgres")
    cluster.run("pg_restore", "--exit-on-error", "--dbname=restored", "dump")
    with cluster.connect("restored") as db:
        assert_usable(db, tables)


@pytest.fixture
def old_installation(installation):
    """The one that `make UPGRADE_FROM=...` names, or else the same version."""
    if not os.environ.get("METRICDB_OLD_CONFIG"):
        yield installation
        return
    old = Installation(os.environ["METRICDB_OLD_CONFIG"], os.environ["METRICDB_OLD_STAGE"])
    yield old
    old.remove()


def test_upgrade(new_cluster, old_installation, rng):
    old = new_cluster(initdb=["--data-checksums"], installation=old_installation)
    with old.connect() as db:
        tables = fill(db, rng)
    new = new_cluster(initdb=["--data-checksums"])
    with new.connect() as db:
        db.execute("DROP EXTENSION metricdb")
    old.stop()
    new.stop()

    binaries = "-b", old.installation.bin, "-B", new.installation.bin
    try:
        new.run("pg_upgrade", *binaries, "-d", old.data, "-D", new.data, "--no-sync")
    finally:
        for log in new.data.glob("pg_upgrade_output.d/*/log/*dump*.log"):
            print(log.read_text()[-2000:])
    new.start()
    with new.connect() as db:
        assert_usable(db, tables)
