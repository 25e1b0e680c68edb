"""For every operator class, the index gives a sequential scan's rows and distances."""

import pytest
from classes import for_cases
from table import BITMAP, INDEX, Query, Table


@for_cases()
def test_built_index(db, case, rng, effort):
    table = Table.create(db, case, rng, rows=effort(case.rows, 10 * case.rows))
    table.verify(effort(15, 300))

    locked = table.nearest(20)
    locked.locking = "FOR UPDATE"
    table.compare(locked)

    compare_rescans(table)


def compare_rescans(table):
    probes = ", ".join(f"({n}, {table.literal(table.draw())})" for n in range(6))
    probes = f"(VALUES {probes}, (6, NULL)) probe (n, q)"
    distance = table.distance_between("v", "q")
    nearest = f"""
        SELECT n, (d + 0)::text FROM {probes},
        LATERAL (SELECT {distance} AS d FROM {table.name} ORDER BY 1 LIMIT 7) nearest"""
    found = table.by_index(nearest)
    assert found == table.by_brute_force(nearest)

    radius = next(distance for _, distance in found[6::7] if distance is not None)
    join = f"SELECT n, id FROM {probes} JOIN {table.name} ON {distance} <= '{radius}'"
    expected = sorted(table.by_brute_force(join))
    for plan in (INDEX, BITMAP):
        assert sorted(table.by_index(join, plan)) == expected


@for_cases()
def test_index_created_empty_then_filled_emptied_and_refilled(db, case, rng, effort):
    table = Table.create(db, case, rng)
    table.verify(1)
    rounds = effort(3, 50)
    for count in (1, 30, effort(case.rows // 2, 5 * case.rows)):
        table.insert(count)
        table.verify(rounds)

    table.drift = 1
    table.insert(effort(case.rows // 2, 5 * case.rows))
    table.update(0.05)
    table.delete(0.6)
    table.verify(rounds)
    table.vacuum()
    table.verify(rounds)

    table.delete(1)
    table.vacuum()
    table.verify(1)
    table.insert(case.rows // 10)
    table.verify(rounds)


@for_cases()
def test_every_extreme_value_finds_itself(db, case, rng):
    table = Table.create(db, case, rng, indexed=False)
    table.oddities = 0
    table.insert(case.rows // 10)
    db.execute(table.index_definition())
    table.insert_values(case.source.extremes)

    for _ in ("inserted", "built"):
        for id, value in enumerate(case.source.extremes, start=case.rows // 10 + 1):
            distance = table.distance_to(value)
            radius = db.value(f"SELECT ({distance})::text FROM {table.name} WHERE id = {id}")
            found = table.compare(Query(distance, f"{distance} <= '{radius}'", ordered=False))
            assert id in dict(found)
        table.check()
        db.execute(f"REINDEX INDEX {table.index}")


@for_cases("words", "l2", "hashes")
@pytest.mark.parametrize("order", ["identical", "sorted", "null"])
def test_monotonous_input(db, case, rng, order):
    table = Table.create(db, case, rng)
    if order == "sorted":
        table.insert_values(sorted(case.source.draw(rng, 0) for _ in range(10_000)))
    else:
        table.insert_values([table.favourite if order == "identical" else None] * 10_000)
    table.verify()
    db.execute(f"REINDEX INDEX {table.index}")
    table.verify()


@for_cases("words", "l2")
def test_nearest_rows_are_dead(db, case, rng):
    table = Table.create(db, case, rng, rows=6000)
    query = table.nearest(2000)
    doomed = [id for id, _ in table.expected(query)]
    db.execute(f"DELETE FROM {table.name} WHERE id = ANY (%s)", [doomed])

    query.limit = 10
    before = table.compare(query)
    table.vacuum()
    assert len(before) == 10
    assert [distance for _, distance in table.compare(query)] == [
        distance for _, distance in before
    ]
    table.check()
