"""Cursors over searches move as cursors over a sort or a sequential scan do."""

import pytest
from plans import explain, make_words, without_indexes
from points import DISTANCE, ROWS, make_parts, make_points

NEAREST = f"ORDER BY {DISTANCE}"
QUERIES = [
    f"SELECT id FROM points WHERE {DISTANCE} < 0.1",
    f"SELECT id FROM parts WHERE {DISTANCE} < 0.1",
    f"SELECT id FROM points WHERE {DISTANCE} < 0.08 OR v <-> '{{0.1,0.2,0.35}}' < 0.08",
    f"SELECT id FROM points {NEAREST}",
    f"SELECT id FROM points {NEAREST} LIMIT 40 OFFSET 3",
    f"SELECT id FROM points {NEAREST} FETCH FIRST 40 ROWS WITH TIES",
    f"SELECT id FROM points {NEAREST}, id LIMIT 40",
    f"SELECT id FROM points WHERE id + 0 <= 50 {NEAREST} LIMIT 40",
    f"SELECT id FROM parts {NEAREST} LIMIT 40",
    f"SELECT id FROM points JOIN owners USING (id) {NEAREST} LIMIT 40",
    f"SELECT id FROM parts JOIN owners USING (id) {NEAREST} LIMIT 40",
    f"SELECT id FROM points JOIN owners USING (id) {NEAREST}",
]


def declare(db, query, options=""):
    declaration = f"DECLARE rows {options} FOR {query}"
    assert explain(db, declaration).scans, query
    db.execute(declaration)


def random_move(rng, position, last):
    """A direction for FETCH, the positions of the rows that it returns, and where it ends.

    Rows are numbered from 1 to `last`.
    """
    count = rng.randint(1, 12)
    steps = {
        "NEXT": [position + 1],
        "PRIOR": [position - 1],
        "FIRST": [1],
        "LAST": [last],
        "RELATIVE 0": [position],
        f"ABSOLUTE {count}": [count],
        f"ABSOLUTE -{count}": [last + 1 - count],
        f"RELATIVE {count}": [position + count],
        f"RELATIVE -{count}": [position - count],
        f"FORWARD {count}": range(position + 1, position + count + 1),
        f"BACKWARD {count}": range(position - 1, position - count - 1, -1),
    }
    if last < 1000:
        steps["FORWARD ALL"] = range(position + 1, last + 3)
        steps["BACKWARD ALL"] = range(position - 1, -2, -1)
    direction, visited = rng.choice(list(steps.items()))
    return direction, [at for at in visited if 1 <= at <= last], min(max(visited[-1], 0), last + 1)


@pytest.mark.parametrize("options", ["CURSOR", "SCROLL CURSOR", "CURSOR WITH HOLD"])
def test_every_movement(db, rng, options):
    make_points(db)
    make_parts(db)
    db.execute("SET work_mem = '256kB'")
    for query in QUERIES:
        with without_indexes(db):
            expected = db.column(query)
        # A range's rows may come in any order, but each must keep its place.
        places = dict(enumerate(expected, 1)) if "ORDER BY" in query else {}
        db.execute("BEGIN")
        declare(db, query, options)
        position = 0
        for move in range(20):
            direction, visited, position = random_move(rng, position, len(expected))
            found = db.column(f"FETCH {direction} rows")
            assert len(found) == len(visited), (query, direction)
            for at, row in zip(visited, found, strict=True):
                assert places.setdefault(at, row) == row, (query, direction)
            if move == 5 and "HOLD" in options:
                db.execute("COMMIT; BEGIN")
        db.execute("MOVE ABSOLUTE 0 rows")
        found = db.column("FETCH ALL rows")
        assert sorted(found) == sorted(expected), query
        assert all(found[at - 1] == row for at, row in places.items()), query
        db.execute("CLOSE rows; COMMIT")


@pytest.mark.parametrize("rows", [30, 60, 100, 200])
def test_ties_keep_their_places_in_a_held_cursor(db, rng, rows):
    """COMMIT runs the plan again, and skips as many rows as were fetched."""
    make_words(db, rng, rows)
    for limit in [10, 20, 40]:
        query = f"SELECT id, word <~~> 'abcd' FROM words ORDER BY 2 LIMIT {limit}"
        with db.transaction():
            declare(db, query, "CURSOR WITH HOLD")
            found = db.rows(f"FETCH {limit // 2} rows")
        found += db.rows("FETCH ALL rows")
        db.execute("CLOSE rows")
        assert len(set(found)) == len(found)
        with without_indexes(db):
            assert [row[1] for row in found] == [row[1] for row in db.rows(query)]


@pytest.mark.parametrize(
    "clause", [f"WHERE {DISTANCE} < 0.1", NEAREST, f"{NEAREST}, id", f"{NEAREST} FOR UPDATE"]
)
def test_where_current_of(db, clause):
    make_points(db)
    with db.transaction():
        declare(db, f"SELECT id FROM points {clause}", "CURSOR")
        # By the middle of the table an ordered scan has changed to sorting.
        for step in [1, 2, 20 if "WHERE" in clause else ROWS // 2]:
            row = db.value(f"FETCH RELATIVE {step} rows")
            assert db.column("DELETE FROM points WHERE CURRENT OF rows RETURNING id") == [row]


def test_where_current_of_under_a_policy_with_a_range(db):
    make_points(db)
    with db.transaction(force_rollback=True):
        db.execute(f"""
            CREATE ROLE neighbour;
            GRANT ALL ON points TO neighbour;
            ALTER TABLE points ENABLE ROW LEVEL SECURITY;
            CREATE POLICY near ON points USING ({DISTANCE} < 0.1);
            SET LOCAL ROLE neighbour""")
        declare(db, "SELECT id FROM points FOR UPDATE", "CURSOR")
        row = db.value("FETCH rows")
        assert db.column("DELETE FROM points WHERE CURRENT OF rows RETURNING id") == [row]


def test_a_cursor_read_to_its_end_keeps_within_work_mem(db):
    make_points(db, 100_000)
    db.execute("SET work_mem = '256kB'")
    query = f"SELECT id FROM points {NEAREST}"
    memory = """SELECT sum(total_bytes) FROM pg_backend_memory_contexts
                WHERE name ~ '^(metricdb s|ExecutorState|TupleSort|Caller tuples)'"""
    with db.transaction():
        declare(db, query, "CURSOR")
        found = db.column("FETCH 1 rows")
        assert db.value("SELECT distance_calls FROM metric_last_scan()") < 1000
        at_first = db.value(memory)
        while more := db.column(f"FETCH {len(found)} rows"):
            found += more
            # The search, the sort and the rows to go back over may each take work_mem.
            assert db.value(memory) < at_first + 3 * (256 << 10)
    with without_indexes(db):
        expected = db.rows(f"SELECT id, {DISTANCE} FROM points ORDER BY 2")
    distances = dict(expected)
    assert len(set(found)) == len(found)
    assert [distances[row] for row in found] == [distance for _, distance in expected]
