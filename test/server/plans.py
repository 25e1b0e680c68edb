"""Reads plans, and compares their answers with a sequential scan's."""

import contextlib
from dataclasses import dataclass


@contextlib.contextmanager
def settings(db, **values):
    before = {name: db.value(f"SHOW {name}") for name in values}
    for name, value in values.items():
        db.execute(f"SET {name} = '{value}'")
    try:
        yield
    finally:
        for name, value in before.items():
            db.execute(f"SET {name} = '{value}'")


def without_indexes(db):
    return settings(
        db, enable_indexscan="off", enable_bitmapscan="off", enable_seqscan="on", enable_sort="on"
    )


def preferring_indexes(db):
    return settings(db, enable_seqscan="off", enable_sort="off")


def flatten(node):
    return [node] + [below for child in node.get("Plans", []) for below in flatten(child)]


@dataclass
class Plan:
    nodes: list

    def of_type(self, kind):
        return [node for node in self.nodes if node["Node Type"] == kind]

    @property
    def scans(self):
        return [node for node in self.nodes if node.get("Custom Plan Provider") == "MetricScan"]

    @property
    def range_scans(self):
        return [node for node in self.scans if "Index Cond" in node]

    @property
    def ordered_scans(self):
        return [node for node in self.scans if "Order By" in node]

    @property
    def searches(self):
        """What the plan asks of metric indexes: "range", "order", "range order" or ""."""
        return " ".join(["range"] * bool(self.range_scans) + ["order"] * bool(self.ordered_scans))

    @property
    def method(self):
        """How the topmost of our nodes found its rows, once the plan has run."""
        return next(node["Method"] for node in self.nodes if "Method" in node)


def explain(db, query, analyze=False):
    (plan,) = db.value(f"EXPLAIN (FORMAT json, ANALYZE {analyze}, TIMING off) {query}")
    return Plan(flatten(plan["Plan"]))


def rows_read(scan):
    """The rows that an analyzed scan took from its index, over all its loops."""
    return (scan["Actual Rows"] + scan.get("Rows Removed by Filter", 0)) * scan["Actual Loops"]


def answer(db, query, ordered):
    """Rows as text, in which NaN equals itself."""
    rows = [repr(row) for row in db.rows(query)]
    return rows if ordered else sorted(rows)


def check(db, query, searches, reference=None):
    """Asserts how `query` uses metric indexes, and that it answers as `reference` does without.

    An ordered query must select only what ties cannot change. Returns the analyzed plan.
    """
    plan = explain(db, query, analyze=True)
    assert plan.searches == searches, (query, plan)
    reference = reference or query
    ordered = "ORDER BY" in reference
    found = answer(db, query, ordered)
    with without_indexes(db):
        assert not explain(db, reference).searches
        assert found == answer(db, reference, ordered), query
    return plan


@dataclass(frozen=True)
class Vectors:
    """How to write vectors, as arrays or as pgvector's."""

    type: str
    brackets: str
    class_prefix: str
    l2_function: str

    def literal(self, values):
        return f"'{self.brackets[0]}{','.join(map(str, values))}{self.brackets[1]}'"

    def random(self, dimensions, shift="0"):
        """An expression with a new value for each row of a series named i."""
        elements = f"SELECT random() - 0.5 + {shift} + 0 * i FROM generate_series(1, {dimensions})"
        return f"ARRAY({elements})::real[]::{self.type}"

    def opclass(self, distance):
        return f"{self.class_prefix}_{distance}_ops"


ARRAYS = Vectors("real[]", "{}", "beyond", "metric_l2")
PGVECTOR = Vectors("vector", "[]", "vector", "l2_distance")


def make_items(db, vectors, rows, dimensions=8, distance="l2", key="v"):
    """items(id, tenant, v), analyzed, with a metric index."""
    db.execute(f"""
        SELECT setseed(0.5);
        CREATE TABLE items AS SELECT i AS id, i % 50 AS tenant, {vectors.random(dimensions)} AS v
          FROM generate_series(1, {rows}) i;
        CREATE INDEX ON items USING metric ({key} {vectors.opclass(distance)});
        ANALYZE items""")


def make_words(db, rng, rows=5000):
    """words(id, word), analyzed, with a metric index and a few NULLs."""
    words = ["".join(rng.choices("abcdeé", k=rng.randint(0, 9))) for _ in range(rows)]
    db.execute(
        """CREATE TABLE words AS SELECT id::int, word
             FROM unnest(%s::text[]) WITH ORDINALITY AS w (word, id);
           CREATE INDEX ON words USING metric (word);
           ANALYZE words""",
        [words + [None] * 3],
    )
