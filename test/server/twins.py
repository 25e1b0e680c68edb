"""Two schemas with the same random tables, of which only one has indexes on the searched table.

The tables are t, whose column v is searched; docs, which t.doc refers to; and probes, whose rows
each hold a query value, a radius and a limit.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta

from psycopg import pq

DAYS = [str(date(2024, 2, 1) + timedelta(days)) for days in range(40)]
INSTANTS = [f"{day} {time}" for day in DAYS[:20] for time in ("00:00", "23:59:59.999999")]
PRICES = ["-1e30", "-0.5", "0", "1e-30", "1", "1.00", "1.000000000000000000001", *range(2, 20)]
DOCS = 40
NO_TENANT = 99

# The other columns of t: their type, and their values in order.
COLUMNS = {
    "tenant": ("int", [1, 2, 3, 4, 5]),
    "doc": ("int", list(range(DOCS))),
    "shown": ("bool", ["false", "true"]),
    "label": ("text", ["", "a", "ab", "b", "common prefix 1", "common prefix 2", "é"]),
    "born": ("date", ["-infinity", *DAYS, "infinity"]),
    "seen": ("timestamp", ["-infinity", *INSTANTS, "infinity"]),
    "sent": ("timestamptz", INSTANTS),
    "price": ("numeric", [*PRICES, "Infinity", "NaN"]),
    "weight": ("float8", ["-Infinity", "-1", "-0", "0", "1e-300", "0.1", "1", "Infinity", "NaN"]),
    "tags": ("text[]", ["{}", "{a}", "{a,a}", "{a,b}", "{b,NULL}", "{b,c,d}", "{c}", "{{a},{e}}"]),
    "marks": ("int[]", ["{}", "{1}", "{1,2}", "{2,65,129}", "{3}", "{-1,3}", "{NULL}"]),
    "meta": ("jsonb", ["{}", '{"k": "a"}', '{"k": "a", "n": 1}', '{"k": "b"}']),
}

# The columns that a metric index may have before its key. Conditions favour those that it has.
FILTER_COLUMNS = [
    (),
    (),
    ("tenant",),
    ("label", "shown"),
    ("doc", "tenant"),
    ("tenant", "sent", "tags"),
    ("born", "seen", "label"),
    ("price", "weight", "marks", "meta"),
]

OTHER_INDEXES = [
    "(tenant)",
    "(doc)",
    "(born)",
    "(price, id)",
    "USING gin (tags)",
    "USING gin (meta)",
]
PREDICATES = ["{t}shown", "{t}tenant < 4", "{t}v IS NOT NULL"]
POLICIES = [
    "tenant = 1",
    "tenant = (SELECT 2) OR shown",
    "doc IN (SELECT doc FROM docs WHERE open)",
]
PARTITIONINGS = {
    "HASH (id)": [f"FOR VALUES WITH (MODULUS 2, REMAINDER {n})" for n in range(2)],
    "LIST (tenant)": ["FOR VALUES IN (1)", "FOR VALUES IN (2, 3)", "DEFAULT"],
}

# A role that every server has, and that row security applies to.
READER = "pg_read_all_data"
PROBES = 16
MALFORMED = r"\?"  # no type but text accepts it


def quote(value):
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"


class Failure(str):
    """The error that ended a script."""


class Side:
    """A connection that sees one of the schemas. It calls libpq directly, for speed."""

    def __init__(self, db, schema):
        self.db = db.another()
        self.schema = schema
        self.preamble = f"SET search_path = {schema}, public; SET statement_timeout = '60s'"
        self.db.execute(self.preamble)

    def send(self, statements):
        self.db.pgconn.send_query(";\n".join(statements).encode())

    def receive(self):
        """The rows of each statement that has any, as bytes, or a Failure."""
        connection, results, failure = self.db.pgconn, [], None
        while (result := connection.get_result()) is not None:
            if result.status == pq.ExecStatus.TUPLES_OK:
                value, columns = result.get_value, range(result.nfields)
                results.append([[value(r, c) for c in columns] for r in range(result.ntuples)])
            elif result.status == pq.ExecStatus.FATAL_ERROR:
                failure = failure or Failure(result.error_message.decode().splitlines()[0])
        if failure and not self.db.closed:
            connection.exec_(b"ROLLBACK")
        return failure or results

    def run(self, statements):
        self.send(statements)
        return self.receive()


@dataclass
class Trial:
    """Statements that must give the same results on both sides.

    Where ties leave a choice of rows, a result's last column names the row and the one before is
    what it was ranked by. `with_ties` is then the same script, with every row that may be chosen.
    """

    script: list
    ordered: bool = False
    with_ties: list | None = None
    writes: bool = False
    settings: list = field(default_factory=list)  # for the indexed side only


def comparable(rows, ordered):
    """-0 ties with 0, and NULL must be sortable."""
    rows = [tuple(b"0" if x == b"-0" else b"NULL" if x is None else x for x in row) for row in rows]
    return rows if ordered else sorted(rows)


def first_mismatch(found, expected):
    pairs = enumerate(zip(found, expected, strict=False))
    at = next((n for n, (a, b) in pairs if a != b), min(len(found), len(expected)))
    return (
        f"{len(found)} rows for {len(expected)}; "
        f"row {at} is {found[at : at + 1]} for {expected[at : at + 1]}"
    )


class Twins:
    def __init__(self, db):
        self.indexed, self.plain = Side(db, "indexed"), Side(db, "plain")

    def close(self):
        self.indexed.db.close()
        self.plain.db.close()

    # Making the tables

    def create(self, case, rows, rng):
        """Replaces the tables with new ones of a random design."""
        self.case, self.rows, self.rng = case, rows, rng
        self.history = {self.indexed: [], self.plain: []}
        self.partitioning = rng.choice([None, None, None, *PARTITIONINGS])
        self.filter_columns = rng.choice(FILTER_COLUMNS)
        self.predicate = rng.choice([None] * 12 + PREDICATES)
        self.oddities = rng.choice([0, 0, 0.02])  # the share of extreme values
        self.nulls = rng.choice([0, 0.03, 0.03, 0.3])
        self.values = [self.draw() for _ in range(rows)]
        self.queries = [self.draw_query() for _ in range(PROBES)]
        self.key = "{t}v"
        default = self.literal(self.queries[1], braces=2)
        # An index's expression has to fit a row of pg_index, which has no TOAST table before 18.
        if rng.random() < 0.15 and len(default) < 1000:
            self.key = "coalesce({t}v, " + default + ")"

        for side in self.history:
            self.setup(f"DROP SCHEMA IF EXISTS {side.schema} CASCADE", side)
            self.setup(f"CREATE SCHEMA {side.schema}", side)
        self.create_tables()
        indexed_at = rng.choice([0, rows // 2, rows, rows])
        self.setup(f"INSERT INTO t SELECT * FROM source WHERE id <= {indexed_at}")
        self.create_indexes()
        self.setup(f"INSERT INTO t SELECT * FROM source WHERE id > {indexed_at}")
        self.churn()
        self.measure()
        self.create_probes()
        if rng.random() < 0.85:
            self.setup("ANALYZE t, docs, probes")

    def setup(self, statement, only=None):
        sides = [only] if only else list(self.history)
        for side in sides:
            self.history[side].append(statement)
            side.send([statement])
        for outcome in [side.receive() for side in sides]:
            assert not isinstance(outcome, Failure), f"{statement[:300]}: {outcome}"

    def literal(self, value, braces=1):
        text = f"{quote(value)}::{self.case.type}"
        return text.replace("{", "{" * braces).replace("}", "}" * braces)

    def draw(self):
        luck = self.rng.random()
        if luck < self.oddities:
            return self.rng.choice(self.case.source.extremes)
        return None if luck > 1 - self.nulls else self.case.source.draw(self.rng, 0)

    def draw_query(self):
        value = self.rng.choice([*self.values, None]) if self.rng.random() < 0.4 else self.draw()
        return self.case.source.draw(self.rng, 0) if value is None else value

    def distance(self, v, q):
        return "(" + self.case.distance.format(v=v, q=q) + ")"

    def create_tables(self):
        rng = self.rng
        # A column's values are even, skewed, or in the order of the distance to the first query.
        nearness = (
            f"cume_dist() OVER (ORDER BY {self.distance('v', self.literal(self.queries[0]))})"
        )
        columns = []
        for name, (type, values) in COLUMNS.items():
            place = rng.choice(["random()", "random() ^ 4", nearness])
            choices = f"(ARRAY[{', '.join(map(quote, values))}, NULL])"
            columns.append(f"{choices}[ceil({place} * {len(values) + 0.2})]::{type} AS {name}")
        values = self.values + rng.choices(self.values, k=self.rows // 10)  # some are equal
        rng.shuffle(values)
        self.setup(f"""
            SELECT setseed({rng.random()});
            CREATE TABLE source AS SELECT id::int, 0 AS note, {", ".join(columns)}, v
            FROM (SELECT id, text::{self.case.type} AS v
                  FROM unnest(ARRAY[{", ".join(map(quote, values))}]::text[])
                  WITH ORDINALITY AS given (text, id)) typed ORDER BY id;
            CREATE TABLE docs AS SELECT doc, doc % 4 AS grp, random() < 0.5 AS open
            FROM generate_series(0, {DOCS - 3}) doc;
            ALTER TABLE docs ADD PRIMARY KEY (doc)""")

        room = "WITH (fillfactor = 80)"  # for HOT updates
        if self.partitioning:
            self.setup(f"CREATE TABLE t (LIKE source) PARTITION BY {self.partitioning}")
            for n, bounds in enumerate(PARTITIONINGS[self.partitioning]):
                self.setup(f"CREATE TABLE t{n} PARTITION OF t {bounds} {room}")
        else:
            self.setup(f"CREATE TABLE t (LIKE source) {room}")
        if not self.nulls:
            self.setup("ALTER TABLE t ALTER v SET NOT NULL")
        self.setup(f"""
            ALTER TABLE t ENABLE ROW LEVEL SECURITY;
            CREATE POLICY visible ON t USING ({rng.choice(POLICIES)});
            GRANT ALL ON t TO {READER};
            CREATE FUNCTION checked(value anyelement, ok bool) RETURNS anyelement
            LANGUAGE plpgsql STABLE PARALLEL SAFE
            AS 'BEGIN IF NOT ok THEN RAISE ''unguarded''; END IF; RETURN value; END'""")

    def create_indexes(self):
        rng, case = self.rng, self.case
        key = f"({self.key.format(t='')}) {case.operator_class}"
        options = f" WITH ({case.options})" if case.options else ""
        where = f" WHERE {self.predicate.format(t='')}" if self.predicate else ""
        indexes = [f"USING metric ({', '.join([*self.filter_columns, key])}){options}{where}"]
        if self.filter_columns and rng.random() < 0.2:
            indexes.append(f"USING metric ({key})")
        others = rng.sample(OTHER_INDEXES, rng.choice([0, 1, 3]))
        # When a join probes partitions by a B-tree, PostgreSQL reuses an outdated hashed subplan.
        indexes += [index for index in others if not (self.partitioning and index == "(doc)")]
        for index in indexes:
            self.setup(f"CREATE INDEX ON t {index}", self.indexed)
        if self.partitioning != "LIST (tenant)" and rng.random() < 0.6:
            self.setup("ALTER TABLE t ADD PRIMARY KEY (id)", self.indexed)

        scans = self.indexed.db.column("""
            SELECT format('pg_stat_get_xact_numscans(%s)', c.oid)
            FROM pg_class c JOIN pg_am am ON am.oid = relam WHERE amname = 'metric'""")
        self.count_scans = "SELECT " + " + ".join(scans)

    def churn(self):
        """Leaves dead rows, also among the nearest, and HOT chains."""
        rng = self.rng
        nearest = self.distance("v", self.literal(self.queries[0]))
        changes = [
            "UPDATE t SET note = note + 1 WHERE id % 5 = 0",
            "UPDATE t SET note = note + 1 WHERE id % 10 = 0",
            "UPDATE t SET tenant = 2, born = born + 1 WHERE id % 11 = 0",
            f"UPDATE t SET v = {self.literal(rng.choice(self.queries))} WHERE id % 23 = 0",
            "DELETE FROM t WHERE id % 7 = 0",
            f"DELETE FROM t WHERE id IN (SELECT id FROM t ORDER BY {nearest}, id LIMIT 12)",
            "BEGIN; INSERT INTO t (id, v) SELECT -id, v FROM source WHERE id % 4 = 0; ROLLBACK",
            "VACUUM t",
        ]
        for change in rng.sample(changes, rng.randint(0, len(changes))):
            self.setup(change)

    def measure(self):
        """Finds each query's true distances, so that a radius can fall exactly on a row."""
        db, self.radii = self.plain.db, []
        for query in self.queries:
            distance = self.distance(self.key.format(t=""), self.literal(query))
            found = f"SELECT d::text FROM (SELECT {distance} AS d FROM t) s WHERE d IS NOT NULL"
            self.radii.append(db.column(f"{found} ORDER BY s.d") or ["1"])
        self.distance_type = db.value(f"SELECT pg_typeof((SELECT {distance} FROM t LIMIT 1))::text")
        # Otherwise a cast to integer or real would fail on rows that an index may rightly skip.
        self.casts_are_safe = all(
            float(d) == 0 or 1e-30 < abs(float(d)) < 1e6 for radii in self.radii for d in radii
        )

    def radius(self, query):
        radii = self.radii[query]
        return radii[int(min(len(radii), 200) ** self.rng.random()) - 1]

    def create_probes(self):
        """Unless `ok`, a probe has a malformed text, a divisor of 0 and a tenant with no rows."""
        rng, rows = self.rng, []
        # PostgreSQL fails an assertion of its own, on a B-tree too, when it rescans an Incremental
        # Sort with a limit after one without.
        null_limits = self.plain.db.value("SHOW debug_assertions") == "off"
        for n, query in enumerate(self.queries):
            ok = n % 3 != 2
            query = None if n % 8 == 7 else query
            radius = None if n == 9 else self.radius(n)
            limit = None if n % 5 == 0 and null_limits else rng.choice([0, 1, 3, 3, 10, 40, 70])
            guarded = (query, 1, rng.randint(1, 3)) if ok else (MALFORMED, 0, NO_TENANT)
            row = n, query, radius, limit, n % 4, ok, *guarded
            rows.append(f"({', '.join(map(quote, row))})")
        self.setup(f"""
            CREATE TABLE probes (n int PRIMARY KEY, q {self.case.type}, r {self.distance_type},
                                 k int, grp int, ok bool, txt text, divisor int, tenant int);
            INSERT INTO probes VALUES {", ".join(rows)}""")

    # Comparing

    def compare(self, trial):
        """Returns how the sides differ or None, and "index", "no index" or "error"."""
        counted = [self.count_scans, *trial.script, self.count_scans]
        self.indexed.send(["BEGIN", *trial.settings, *counted, "ROLLBACK"])
        self.plain.send(["BEGIN", *trial.script, "ROLLBACK"])
        found, expected = self.indexed.receive(), self.plain.receive()
        if isinstance(found, Failure) or isinstance(expected, Failure):
            if found == expected:
                return None, "error"
            errors = [x if isinstance(x, Failure) else "no error" for x in (found, expected)]
            return "with the index, {}; without, {}".format(*errors), "error"
        before, *found, after = found
        return self.difference(trial, found, expected), "no index" if before == after else "index"

    def difference(self, trial, found, expected):
        allowed = None
        for n, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            if ours == theirs:
                continue
            ours, theirs = comparable(ours, trial.ordered), comparable(theirs, trial.ordered)
            if [row[:-1] for row in ours] != [row[:-1] for row in theirs]:
                return first_mismatch(ours, theirs)
            if ours == theirs or (trial.with_ties and sorted(ours) == sorted(theirs)):
                continue
            if not trial.with_ties:
                return first_mismatch(ours, theirs)
            allowed = allowed or self.plain.run(["BEGIN", *trial.with_ties, "ROLLBACK"])
            assert not isinstance(allowed, Failure), f"{trial.with_ties}: {allowed}"
            choices = Counter(row[-2:] for row in comparable(allowed[n], True))
            if strays := Counter(row[-2:] for row in ours) - choices:
                return f"rows that do not belong, or are repeated: {list(strays)[:3]}"
        return None

    def remember(self, trial):
        """A write that was rolled back leaves dead rows, on which a later difference may depend."""
        self.history[self.indexed] += ["BEGIN", *trial.settings, *trial.script, "ROLLBACK"]

    def reproduction(self, trial):
        """A script for psql, as a superuser in an empty database."""
        extension = "metricdb_vector" if self.case.pgvector else "metricdb"
        lines = [f"CREATE EXTENSION IF NOT EXISTS {extension} CASCADE", self.case.setup]
        for side, history in self.history.items():
            lines += [side.preamble, *history]
        text = "\\set QUIET on\n\\o /dev/null\n" + "".join(f"{line};\n" for line in lines) + "\\o\n"
        for side, settings in (self.indexed, trial.settings), (self.plain, []):
            lines = [side.preamble, "BEGIN", *settings, *trial.script, "ROLLBACK"]
            text += f"\\echo {side.schema}\n" + "".join(f"{line};\n" for line in lines)
        return text
