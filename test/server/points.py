"""Tables of points, for the tests of the executor's nodes."""

from plans import ARRAYS

QUERY = "'{0.1,0.2,0.3}'"
DISTANCE = f"v <-> {QUERY}"
ROWS = 20_000


def make_points(db, rows=ROWS):
    """points(id, document, tenant, v), and owners(id, tenant) with a row for each point.

    A document has ten points. Tenant 0 has half of all points, and 500 others share the rest.
    """
    db.execute(f"""
        SELECT setseed(0.5);
        CREATE TABLE points AS
          SELECT i AS id, i / 10 AS document, i % 2 * (1 + i / 2 % 500) AS tenant,
                 {ARRAYS.random(3)} AS v
          FROM generate_series(1, {rows}) i;
        CREATE TABLE owners AS SELECT id, tenant FROM points;
        ALTER TABLE owners ADD PRIMARY KEY (id);
        CREATE INDEX ON points USING metric (v);
        ANALYZE points, owners""")


def make_parts(db, source="points", key="v"):
    """parts, a copy of `source` in two partitions."""
    db.execute(f"""
        CREATE TABLE parts (LIKE {source}) PARTITION BY HASH (id);
        CREATE TABLE parts0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE parts1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO parts TABLE {source};
        CREATE INDEX ON parts USING metric ({key});
        ANALYZE parts""")
