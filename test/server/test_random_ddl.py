"""Random DDL, writes and rollbacks, after which every connection finds a sequential scan's rows.

Two lasting connections take turns to write, so that each has caches that the other outdates.
"""

import contextlib
import dataclasses

import psycopg
import pytest
from classes import CASE, Case
from table import INDEX, Query, Table, force
from values import Points

# A user's metric, and a function that it calls. Every choice of the two gives a metric.
METRIC = """
    CREATE OR REPLACE FUNCTION gap(a point, b point) RETURNS float8 LANGUAGE plpgsql IMMUTABLE
    AS 'BEGIN RETURN public.stretch() * ({}); END';
    SELECT metric_define('gap_ops', 'gap(point, point)', if_not_exists => true)"""
BODIES = ["a <-> b", "abs(a[0] - b[0]) + abs(a[1] - b[1])", "abs(a[1] - b[1])"]
STRETCH = """
    CREATE OR REPLACE FUNCTION stretch() RETURNS float8 LANGUAGE plpgsql IMMUTABLE
    AS 'BEGIN RETURN {}; END'"""
FACTORS = [1, 0.5, 1.6]
REPLACEABLE = Case(
    "replaceable",
    "gap_ops",
    "point",
    "gap({v}, {q})",
    Points(),
    setup=f"{STRETCH.format(FACTORS[0])}; {METRIC.format(BODIES[0])}",
)

# Each case, and the options that its index accepts.
SPLITS = ["SET (splits = 1)", "SET (splits = 4)", "SET (splits = 8)", "RESET (splits)"]
PIVOTS = ["SET (pivots = 1)", "SET (pivots = 12)", "RESET (pivots)"]
OPTIONS = {
    CASE["l2"]: SPLITS,
    CASE["vector_cosine"]: SPLITS,
    CASE["words_filtered"]: PIVOTS,
    CASE["hashes"]: [],
    CASE["number_sets"]: [],
    REPLACEABLE: PIVOTS,
}

TRANSACTIONS_PER_TABLE = 8
MOST_ROWS = 2500


class DoubtedTable(Table):
    """A table whose index the server may refuse to use."""

    def by_index(self, text, plan=INDEX):
        with self.db.transaction():
            force(self.db, plan)
            return self.db.rows(text)


@contextlib.contextmanager
def allowing_reindex_errors(db):
    try:
        with db.transaction():
            yield
    except psycopg.Error as error:
        if "REINDEX" not in str(error):
            raise


@dataclasses.dataclass
class Metric:
    """The user's functions as the writing transaction sees them."""

    body: str = BODIES[0]
    factor: float = FACTORS[0]


class History:
    """One table's life. Each step is printed, and pytest shows the steps if the test fails."""

    def __init__(self, connections, case, rng, tablespace):
        self.connections, self.case, self.rng = connections, case, rng
        self.tablespaces = [tablespace, tablespace, "pg_default"]
        self.metric = Metric()
        # Whether the metric's results have changed since the last build, even if that was rolled
        # back. Until then searches may pass over the index, or ask for a REINDEX.
        self.doubted = False
        self.locked = False  # whether the open transaction would block a reader

        rows = rng.choice([0, 0, 0, 20, 400])
        print(f"-- a new table of {rows} rows")
        self.table = Table.create(connections[0], case, rng, rows=rows)
        self.name, self.index = self.table.name, self.table.index

    def run(self, statement):
        print(" ".join(statement.split()))
        self.table.db.execute(statement)

    def write(self):
        table, rng = self.table, self.rng
        if rng.random() < 0.25:
            share = rng.choice([0.05, 0.5, 1])
            change = rng.choice([table.delete, table.update])
            print(f"-- {change.__name__} {share:.0%} of the rows")
            change(share)
        else:
            # A model that was trained on one batch is wrong for another.
            table.drift, count = rng.choice([0, 0, 0.3, 1]), rng.choice([3, 60, 200, 200, 500])
            print(f"-- insert {count} rows at a drift of {table.drift}")
            table.insert(count)

    def rebuilds(self):
        return [
            f"TRUNCATE {self.name}",
            f"REINDEX INDEX {self.index}",
            f"REINDEX (TABLESPACE {self.rng.choice(self.tablespaces)}) TABLE {self.name}",
            f"ALTER TABLE {self.name} ALTER note TYPE int USING note + 1",
            f"DROP INDEX {self.index}; {self.table.index_definition()}",
        ]

    def alter(self):
        rng, self.locked = self.rng, True
        if self.case is REPLACEABLE and rng.random() < 0.4:
            return self.replace_function()
        statements = [
            *[f"ALTER INDEX {self.index} SET TABLESPACE {space}" for space in self.tablespaces * 2],
            f"ALTER TABLE {self.name} SET {rng.choice(['LOGGED', 'UNLOGGED'])}",
            f"TRUNCATE {self.name}",
            *self.rebuilds(),
        ]
        if options := OPTIONS[self.case]:
            statements += [f"ALTER INDEX {self.index} {rng.choice(options)}"] * 2
        return self.run(rng.choice(statements))

    def replace_function(self):
        """Often with the same text, as when a migration is run twice."""
        rng, old = self.rng, self.metric
        if rng.random() < 0.6:
            self.metric = Metric(rng.choice([old.body] * 4 + BODIES), old.factor)
            self.run(METRIC.format(self.metric.body))
        else:
            self.metric = Metric(old.body, rng.choice([old.factor, *FACTORS]))
            self.run(STRETCH.format(self.metric.factor))
        self.doubted |= self.metric != old

    def transaction(self, depth=0):
        rng, metric = self.rng, self.metric
        self.run(f"SAVEPOINT s{depth}" if depth else "BEGIN")
        if rng.random() < 0.7:
            self.alter()
        for _ in range(rng.randint(1, 3)):
            luck = rng.random()
            if luck < 0.6:
                self.write()
            elif luck < 0.7:
                self.alter()
            elif luck < 0.85 and depth < 2:
                self.transaction(depth + 1)
            else:
                self.verify(self.table.db if self.locked else rng.choice(self.connections))
        if rng.random() < 0.5:
            self.run(f"RELEASE s{depth}" if depth else "COMMIT")
        else:
            if rng.random() < 0.3:
                with pytest.raises(psycopg.errors.DivisionByZero):
                    self.run("SELECT 1 / 0")
            self.run(f"ROLLBACK TO s{depth}; RELEASE s{depth}" if depth else "ROLLBACK")
            self.metric = metric
        self.locked &= depth > 0

    def maintain(self):
        """Runs a command outside of any transaction."""
        space = self.rng.choice(self.tablespaces)
        rebuilds = [
            *self.rebuilds(),
            f"VACUUM FULL {self.name}",
            f"REINDEX INDEX CONCURRENTLY {self.index}",
            f"REINDEX (TABLESPACE {space}) TABLE CONCURRENTLY {self.name}",
        ]
        # Moving the table, writing and rolling back damages any index, a B-tree too. So the table
        # moves only here.
        others = [f"ALTER TABLE {self.name} SET TABLESPACE {space}", f"VACUUM ANALYZE {self.name}"]
        statement = self.rng.choice(rebuilds + others * 3)
        self.run(statement)
        self.doubted &= statement not in rebuilds

    def verify(self, db):
        print(f"-- verify on connection {db.info.backend_pid}")
        table = self.table.through(db)
        if self.doubted:
            table.__class__ = DoubtedTable
        steps = [lambda: table.compare_random(1), lambda: self.find_a_row(table)]
        # The check would wait for another connection's writes to end.
        if db is self.table.db or self.table.db.info.transaction_status.name == "IDLE":
            steps.append(table.check)
        for step in steps:
            with allowing_reindex_errors(db) if self.doubted else contextlib.nullcontext():
                step()

    def find_a_row(self, table):
        """A tight range around a stored value is the first to miss a wrongly coded row."""
        shuffled = f"hashint8(id + {self.rng.getrandbits(30)})"
        stored = f"SELECT v::text FROM {self.name} WHERE v IS NOT NULL ORDER BY {shuffled} LIMIT 1"
        for value in table.db.column(stored):
            distance = table.distance_to(value)
            radius = table.compare(Query(distance, limit=5))[-1][1]
            table.compare(Query(distance, f"{distance} <= '{radius or 0}'", ordered=False))

    def live(self):
        rng = self.rng
        for _ in range(TRANSACTIONS_PER_TABLE):
            if rng.random() < 0.25:
                self.table.db = rng.choice(self.connections)
            print(f"-- write on connection {self.table.db.info.backend_pid}")
            self.transaction()
            if rng.random() < 0.5:
                self.write()
            if rng.random() < 0.3:
                self.maintain()
            if self.table.db.value(f"SELECT count(*) FROM {self.name}") > MOST_ROWS:
                self.run(f"TRUNCATE {self.name}")
            # A connection that skips a turn meets several changes at once.
            for db in self.connections:
                if rng.random() < 0.5:
                    self.verify(db)
            if rng.random() < 0.4:
                with self.table.db.another() as fresh:
                    self.verify(fresh)
        self.run(f"DROP TABLE {self.name}")


@pytest.fixture(scope="module")
def tablespace(cluster):
    with cluster.connect() as admin:
        admin.execute("SET allow_in_place_tablespaces = on")
        admin.execute("CREATE TABLESPACE elsewhere LOCATION ''")
    yield "elsewhere"
    with cluster.connect() as admin:
        admin.execute("DROP TABLESPACE elsewhere")


@pytest.mark.parametrize("case", OPTIONS, ids=lambda case: case.name)
def test_random_ddl(tablespace, db, case, rng, effort):
    with db.another() as first, db.another() as second:
        for _ in range(effort(5, 400)):
            History([first, second], case, rng, tablespace).live()
