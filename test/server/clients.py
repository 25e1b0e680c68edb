"""The data and the connections that the tests of client libraries share."""

import numpy as np
import sqlalchemy

ROWS = 6000
WIDTH = 32

GENERATOR = np.random.default_rng(1)
VECTORS = GENERATOR.normal(size=(ROWS + 1, 5)) @ GENERATOR.normal(size=(5, WIDTH))
VECTORS = (VECTORS + GENERATOR.normal(0, 0.05, VECTORS.shape)).astype(np.float32)
QUERY, VECTORS = VECTORS[0], VECTORS[1:]


def fill(db, table_and_columns, row_of):
    with db.cursor().copy(f"COPY {table_and_columns} FROM STDIN") as copy:
        for number, vector in enumerate(VECTORS):
            copy.write_row(row_of(number, str(vector.tolist())))
    db.execute("ANALYZE")


def url(db, driver="psycopg"):
    place = {"host": db.info.host, "port": str(db.info.port)}
    return sqlalchemy.URL.create(
        f"postgresql+{driver}", db.info.user, database=db.info.dbname, query=place
    )


def index_scans(db):
    """Of all metric indexes. A connection reports its own at the latest when it closes."""
    return db.value("""SELECT sum(pg_stat_get_numscans(c.oid)) FROM pg_class c
                       JOIN pg_am am ON am.oid = relam WHERE amname = 'metric' """)
