"""metricdb_vector where pgvector's own indexes stop, and its arithmetic at the extremes."""

import math
import struct

import numpy as np
import psycopg
import pytest

OPERATORS = {"l2": "<->", "cosine": "<=>", "ip": "<#>", "l1": "<+>"}


def literal(vector):
    return "[" + ",".join(f"{value:.9g}" for value in vector) + "]"


def embeddings(rng, rows, width):
    """Rows near a space of a few dimensions, as a model's are."""
    generator = np.random.default_rng(rng.getrandbits(32))
    values = generator.normal(size=(rows, 6)) @ generator.normal(size=(6, width))
    values += generator.normal(0, 0.1, (rows, width))
    return [str(row) for row in np.rint(values * 20).astype(int).tolist()]


def fill(db, values):
    with db.cursor().copy("COPY items (v) FROM STDIN") as copy:
        for value in values:
            copy.write_row([value])


def compare(db, distance, query, limit="ALL"):
    """The distances in order, once the index and a sequential scan have agreed on their bits."""
    statement = f"SELECT float8send({distance}) FROM items ORDER BY {distance} LIMIT {limit}"
    found = []
    for indexed in (False, True):
        db.execute(f"SET enable_indexscan = {indexed}; SET enable_seqscan = {not indexed}")
        plan = db.execute(f"EXPLAIN {statement}", {"q": query}).fetchall()
        assert ("items_v_idx" in str(plan)) == indexed
        rows = db.execute(statement, {"q": query}).fetchall()
        # The two zeros tie, so they may come in any order. Adding zero makes them one.
        found.append([bits and struct.unpack(">d", bits)[0] + 0.0 for (bits,) in rows])
    assert list(map(repr, found[0])) == list(map(repr, found[1]))
    return found[1]


@pytest.mark.parametrize(
    ("type", "width"), [("vector", 2048), ("halfvec", 3072), ("vector", 4096), ("vector", 16000)]
)
def test_keys_wider_than_a_page(vector_db, rng, type, width):
    db = vector_db
    rows = 260  # enough to find axes
    query, *values = embeddings(rng, rows + 21, width)
    # A parallel build must train on as many rows as a serial one.
    db.execute(f"CREATE TABLE items (v {type}({width})) WITH (parallel_workers = 1)")
    fill(db, values[:rows])
    db.execute(f"CREATE INDEX ON items USING metric (v {type}_cosine_ops)")
    fill(db, values[rows:])
    assert len(compare(db, "v <=> %(q)s", query, 5)) == 5
    assert db.value("SELECT distance_calls FROM metric_last_scan()") < rows / 4
    assert db.value("SELECT coded_dimensions FROM metric_index_info('items_v_idx')") < rows
    assert compare(db, "v <=> %(q)s", values[-1], 1) == [pytest.approx(0, abs=1e-6)]
    db.execute("SELECT metric_index_check('items_v_idx', true)")


def test_column_without_a_declared_size(vector_db, rng):
    db = vector_db
    query, *values = embeddings(rng, 301, 384)
    db.execute("CREATE TABLE items (v vector)")
    fill(db, values)
    db.execute("CREATE INDEX ON items USING metric (v vector_l2_ops)")
    with pytest.raises(psycopg.DataError, match=r"384.*768|768.*384"):
        fill(db, embeddings(rng, 1, 768))
    assert len(compare(db, "v <-> %(q)s", query)) == 300
    with pytest.raises(psycopg.DataError, match="different vector dimensions"):
        db.execute("SELECT FROM items ORDER BY v <-> '[1,2]' LIMIT 1")


@pytest.mark.parametrize("type", ["vector", "halfvec"])
def test_zero_and_null_vectors_come_last_under_cosine(vector_db, rng, type):
    db = vector_db
    query, *values = embeddings(rng, 101, 8)
    zero = literal([0] * 8)
    db.execute(f"CREATE TABLE items (v {type}(8))")
    fill(db, [zero, None] * 3 + values)
    db.execute(f"CREATE INDEX ON items USING metric (v {type}_cosine_ops)")

    def kinds(distances):
        return ["null" if d is None else "nan" if math.isnan(d) else "number" for d in distances]

    assert kinds(compare(db, "v <=> %(q)s", query)) == ["number"] * 100 + ["nan"] * 3 + ["null"] * 3
    assert kinds(compare(db, "v <=> %(q)s", zero)) == ["nan"] * 103 + ["null"] * 3


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("usual", [1e-23, 1, 1e19])
def test_single_precision_overflow_and_underflow(vector_db, rng, name, usual):
    db = vector_db
    sizes = [1e-45, 1e-23, 1e-19, 1, 1e18, 1e19, 1e20, 3e38]

    def vector(size):
        return literal(size * rng.uniform(-1, 1) for _ in range(19))

    db.execute("CREATE TABLE items (v vector(19))")
    fill(db, [vector(size) for size in [usual] * 500 + sizes * 2])
    db.execute(f"CREATE INDEX ON items USING metric (v vector_{name}_ops)")
    for size in sizes:
        compare(db, f"v {OPERATORS[name]} %(q)s", vector(size), 20)
        compare(db, f"%(q)s {OPERATORS[name]} v", vector(size))


@pytest.mark.parametrize("distance", ["v <~> %(q)s", "jaccard_distance(v, %(q)s)"])
def test_bit_distances_are_pgvectors_even_for_zeros(vector_db, rng, distance):
    db = vector_db
    values = ["0" * 70] * 2 + [f"{rng.getrandbits(rng.randint(1, 70)):070b}" for _ in range(500)]
    db.execute("CREATE TABLE items (v bit(70))")
    fill(db, values)
    name = "jaccard" if "jaccard" in distance else "hamming"
    db.execute(f"CREATE INDEX ON items USING metric (v bit_{name}_ops)")
    for query in values[1:5]:
        assert len(compare(db, distance, query)) == len(values)


def test_pgvector_in_a_schema_of_its_own(vector_db, rng):
    db = vector_db
    db.execute("DROP EXTENSION vector CASCADE; CREATE SCHEMA other")
    db.execute("CREATE EXTENSION vector SCHEMA other; CREATE EXTENSION metricdb_vector")
    db.execute("CREATE TABLE items (v other.vector)")
    query, *values = embeddings(rng, 50, 3)
    fill(db, values)
    db.execute("CREATE INDEX ON items USING metric (v vector_l2_ops)")
    assert len(compare(db, "v OPERATOR(other.<->) %(q)s", query, 3)) == 3


def test_old_pgvector_is_refused(vector_db):
    db = vector_db
    db.execute("DROP EXTENSION metricdb_vector")
    db.execute("UPDATE pg_extension SET extversion = '0.6.2' WHERE extname = 'vector'")
    with pytest.raises(psycopg.NotSupportedError, match=r"needs pgvector 0\.7 or later, not 0\.6"):
        db.execute("CREATE EXTENSION metricdb_vector")
