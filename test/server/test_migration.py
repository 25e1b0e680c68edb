"""pg_dump and pg_upgrade keep every kind of index working."""

import os

import pytest
from classes import available_cases
from cluster import Installation
from table import Table

# Values of these types hold OIDs, and so do the keys made of them.
OWN_TYPES = """
    CREATE TYPE size AS ENUM ('s', 'm', 'l');
    CREATE TYPE item AS (size size, weight int, sizes size[]);
    CREATE FUNCTION gap(a size, b size) RETURNS int IMMUTABLE RETURN (a::text <> b::text)::int;
    CREATE FUNCTION gap(a item, b item) RETURNS int IMMUTABLE
      RETURN gap(a.size, b.size) + abs(a.weight - b.weight) + gap(a.sizes[1], b.sizes[1]);
    CREATE FUNCTION gap(a item[], b item[]) RETURNS int IMMUTABLE RETURN gap(a[1], b[1]);
    SELECT metric_define('size_ops', 'gap(size, size)'),
           metric_define('item_ops', 'gap(item, item)'),
           metric_define('items_ops', 'gap(item[], item[])');
    CREATE TABLE own AS SELECT size, item, ARRAY[item] AS items FROM (
      SELECT size, ROW(size, weight, ARRAY[size])::item AS item
      FROM generate_series(1, 30) AS weight, unnest(enum_range(NULL::size)) AS size) AS made;
    CREATE INDEX own_size ON own USING metric (size size_ops);
    CREATE INDEX own_item ON own USING metric (item item_ops);
    CREATE INDEX own_items ON own USING metric (items items_ops);
"""


def fill(db, rng):
    db.execute(OWN_TYPES)
    tables = [Table.create(db, case, rng, rows=case.rows // 10) for case in available_cases(db)]
    for table in tables:
        table.insert(10)
    return tables


def assert_own_types_usable(db):
    db.execute("INSERT INTO own SELECT * FROM own")
    for column in ("size", "item", "items"):
        db.execute(f"SELECT metric_index_check('own_{column}', true)")
        distance = f"gap({column}, (SELECT {column} FROM own WHERE ctid = '(0,1)'))"
        expected = sorted(db.column(f"SELECT {distance} FROM own"))
        with db.transaction():
            db.execute("SET LOCAL enable_seqscan = off")
            query = f"SELECT {distance} FROM own ORDER BY 1 LIMIT 70"
            assert f"own_{column} " in "".join(db.column(f"EXPLAIN {query}"))
            assert db.column(query) == expected[:70]


def assert_usable(db, tables):
    assert_own_types_usable(db)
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


def run_pg_upgrade(old, new):
    """Leaves `new` running, with the data of `old`."""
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


def test_upgrade(new_cluster, old_installation, rng):
    old = new_cluster(initdb=["--data-checksums"], installation=old_installation)
    with old.connect() as db:
        tables = fill(db, rng)
    new = new_cluster(initdb=["--data-checksums"])
    run_pg_upgrade(old, new)
    with new.connect() as db:
        assert_usable(db, tables)
