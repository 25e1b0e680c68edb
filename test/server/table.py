"""A table of random values, random changes to it, and random queries checked by brute force."""

import copy
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from psycopg import sql

TENANTS = (1, 1, 1, 1, 2, 2, 3, None)

SEQUENTIAL = {"seqscan": "on", "sort": "on", "indexscan": "off", "bitmapscan": "off"}
INDEX = {"seqscan": "off", "sort": "off", "indexscan": "on", "bitmapscan": "off"}
BITMAP = {"seqscan": "off", "sort": "on", "indexscan": "off", "bitmapscan": "on"}


def force(db, plan):
    """Lasts until the end of the transaction."""
    db.execute(";".join(f"SET LOCAL enable_{node} = {state}" for node, state in plan.items()))


@contextmanager
def one_snapshot(db):
    outermost = db.info.transaction_status.name == "IDLE"
    with db.transaction():
        if outermost:
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


@dataclass
class Query:
    distance: str
    where: str = "true"
    ordered: bool = True
    limit: int | None = None
    locking: str = ""

    def text(self, table, *, with_ties=False):
        # Text shows every bit of a distance and lets NaN equal NaN. Adding 0 turns -0 into 0.
        text = f"SELECT id, (({self.distance}) + 0)::text FROM {table} WHERE {self.where}"
        if self.ordered:
            text += f" ORDER BY {self.distance}"
        if self.limit is not None:
            text += f" FETCH FIRST {self.limit} ROWS {'WITH TIES' if with_ties else 'ONLY'}"
        return text

    def assert_same(self, found, expected):
        """`expected` comes from a sequential scan, with every row that ties with the last."""
        assert len(set(found)) == len(found), f"a row is repeated: {self}"
        assert not set(found) - set(expected), f"a row does not belong: {self}"
        if self.ordered:
            distances = [distance for _, distance in found]
            assert distances == [distance for _, distance in expected[: self.limit]], self
        else:
            assert not set(expected) - set(found), f"a row is missing: {self}"


class Table:
    """Columns id, tenant, note and v, the key. The metric index is the only index."""

    def __init__(self, db, case, rng, name=None):
        self.db, self.case, self.rng = db, case, rng
        self.name = name or case.name
        self.index = f"{self.name}_index"
        self.key = "v"  # what the index is on
        self.predicate = "true"  # which rows it has
        self.drift = 0.0
        self.oddities = 0.01  # the share of extreme values, and of NULLs
        self.favourite = case.source.draw(rng, 0)

    @classmethod
    def create(cls, db, case, rng, *, rows=0, persistence="", name=None, indexed=True):
        """Loads `rows` rows, then builds the index."""
        if not case.install(db):
            pytest.skip("this PostgreSQL has no pgvector")
        table = cls(db, case, rng, name)
        table.create_table(persistence)
        table.insert(rows)
        if indexed:
            db.execute(table.index_definition())
        return table

    def create_table(self, persistence=""):
        columns = f"id bigserial, tenant int, note int DEFAULT 0, v {self.case.type}"
        self.db.execute(f"CREATE {persistence} TABLE {self.name} ({columns})")

    def through(self, db, rng=None):
        """The same table on another connection."""
        other = copy.copy(self)
        other.db, other.rng = db, rng or self.rng
        return other

    def index_definition(self, how=""):
        columns = f"{'tenant, ' * self.case.filtered}({self.key}) {self.case.operator_class}"
        options = f"WITH ({self.case.options})" if self.case.options else ""
        return (
            f"CREATE INDEX {how} {self.index} ON {self.name} USING metric ({columns}) {options}"
            f" WHERE {self.predicate}"
        )

    def ask_for_workers(self):
        """Makes builds parallel, however small the table."""
        self.db.execute(f"ALTER TABLE {self.name} SET (parallel_workers = 2)")
        self.db.execute("SET max_parallel_workers_per_gather = 0")

    # Changes

    def draw(self):
        luck = self.rng.random()
        if luck < self.oddities:
            return None
        if luck < 2 * self.oddities:
            return self.rng.choice(self.case.source.extremes)
        if luck > 0.9:
            return self.favourite
        return self.case.source.draw(self.rng, self.drift)

    def insert(self, count):
        self.insert_values([self.draw() for _ in range(count)])

    def insert_values(self, values):
        with self.db.cursor().copy(f"COPY {self.name} (tenant, v) FROM STDIN") as rows:
            for value in values:
                rows.write_row((self.rng.choice(TENANTS), value))

    def some_rows(self, share):
        """A condition for rows that no other writer has locked."""
        chosen = f"hashint8(id + {self.rng.getrandbits(30)}) & 65535 < {int(share * 65536)}"
        rows = f"SELECT ctid FROM {self.name} WHERE {chosen} FOR UPDATE SKIP LOCKED"
        return f"ctid = ANY (ARRAY({rows}))"

    def delete(self, share):
        return self.db.execute(f"DELETE FROM {self.name} WHERE {self.some_rows(share)}").rowcount

    def update(self, share, assignment=None):
        assignment = assignment or f"v = {self.literal(self.draw())}"
        self.db.execute(f"UPDATE {self.name} SET {assignment} WHERE {self.some_rows(share)}")

    def vacuum(self):
        # Truncation would wait seconds for the other clients to let go of the table.
        self.db.execute(f"VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) {self.name}")

    def change(self):
        """One random transaction. The table tends towards the case's number of rows."""
        batch = self.case.rows // 20
        self.drift = self.rng.choice([self.drift] * 9 + [self.rng.random()])
        with self.db.transaction(force_rollback=self.rng.random() < 0.1):
            self.insert(self.rng.randint(1, 2 * batch))
            self.update(0.003)
            self.update(0.01, "note = note + 1")
            self.delete(self.rng.uniform(0, 0.1))

    # Queries

    def literal(self, value):
        return f"{sql.quote(value)}::{self.case.type}"

    def distance_to(self, value):
        # In a subquery, NULL reaches the scan instead of being folded away.
        query = self.literal(value) if value is not None else f"(SELECT {self.literal(None)})"
        return self.distance_between(self.key, query)

    def distance_between(self, v, q):
        return self.case.distance.format(v=v, q=q)

    def nearest(self, limit=None):
        query = self.distance_to(self.case.source.draw(self.rng, self.drift))
        return Query(query, self.predicate, limit=limit)

    def by_brute_force(self, text):
        with self.db.transaction():
            force(self.db, SEQUENTIAL)
            return self.db.rows(text)

    def by_index(self, text, plan=INDEX):
        scans = f"SELECT pg_stat_get_xact_numscans('{self.index}'::regclass)"
        with self.db.transaction():
            force(self.db, plan)
            before = self.db.value(scans)
            rows = self.db.rows(text)
            assert self.db.value(scans) > before, f"the index did not run: {text}"
        return rows

    def expected(self, query):
        return self.by_brute_force(query.text(self.name, with_ties=True))

    def compare(self, query, plan=INDEX):
        """Returns the rows, once the index and a sequential scan agree on them."""
        with one_snapshot(self.db):
            found = self.by_index(f"{query.text(self.name)} {query.locking}", plan)
            query.assert_same(found, self.expected(query))
        return found

    def compare_random(self, rounds):
        """Each round compares a nearest-neighbour query, and a range that ends on one of its rows.

        Returns how many queries it compared.
        """
        rng, compared = self.rng, 0
        for _ in range(rounds):
            distance = self.distance_to(self.draw())
            filters = ["true"] * 4 + ["id & 7 = 0", "v IS NOT NULL", "tenant = 1", "tenant = 3"]
            where = f"{self.predicate} AND {rng.choice(filters)}"
            limit = rng.choice([1, 1, 3, 10, 10, 10, 40, 40, 200, None])
            found = self.compare(Query(distance, where, limit=limit))
            compared += 1
            if found and (radius := rng.choice(found)[1]) is not None:
                where += f" AND {distance} {rng.choice(['<=', '<'])} '{radius}'"
                ordered, plan = rng.choice([(True, INDEX), (False, INDEX), (False, BITMAP)])
                self.compare(Query(distance, where, ordered, limit if ordered else None), plan)
                compared += 1
        return compared

    def compare_many(self, queries):
        """Needs compare_many.sql. Returns how many queries it compared."""
        arguments = self.name, self.index, self.nearest().distance, queries, self.rng.random()
        with one_snapshot(self.db):
            return self.db.value("SELECT compare_many(%s, %s, %s, %s, %s)", *arguments)

    def compare_cursors(self, between_fetches):
        """Reads an ordering and a range a little at a time."""
        db, rows = self.db, self.case.rows
        with one_snapshot(db):
            ranged = self.nearest()
            radius = self.expected(ranged)[rows // 4][1]
            ranged.where, ranged.ordered = f"{ranged.distance} <= '{radius}'", False
            queries = [self.nearest(), ranged]
            force(db, INDEX)
            for n, query in enumerate(queries):
                assert self.index in str(db.rows(f"EXPLAIN {query.text(self.name)}"))
                db.execute(f"DECLARE cursor{n} NO SCROLL CURSOR FOR {query.text(self.name)}")

            found = [[] for _ in queries]
            for count in (1, 10, rows // 20, rows // 20, "ALL"):
                for n, fetched in enumerate(found):
                    fetched += db.rows(f"FETCH {count} FROM cursor{n}")
                between_fetches()
            for query, fetched in zip(queries, found, strict=True):
                query.assert_same(fetched, self.expected(query))

    def check(self):
        self.db.execute("SELECT metric_index_check(%s, heapallindexed => true)", [self.index])

    def verify(self, rounds=3):
        self.check()
        self.compare(self.nearest())
        self.compare_random(rounds)

    def index_file(self):
        folder = Path(self.db.value("SHOW data_directory"))
        return folder / self.db.value("SELECT pg_relation_filepath(%s)", self.index)

    def index_bytes(self):
        return self.db.value("SELECT pg_relation_size(%s)", self.index)


def create_all(db, cases, rng, **how):
    """A table for each case. Half of the indexes are built on rows, and half on none."""
    return [
        Table.create(db, case, rng, rows=rng.choice([0, case.rows // 2]), **how) for case in cases
    ]
