"""The kinds of table, index and maintenance that PostgreSQL offers."""

import psycopg
import pytest
from classes import CASE, for_cases
from table import INDEX, Table, force

WORDS = CASE["words"]


@for_cases("words", "l2")
@pytest.mark.parametrize("persistence", ["UNLOGGED", "TEMPORARY"])
def test_tables_without_wal(db, case, rng, persistence):
    table = Table.create(db, case, rng, rows=1000, persistence=persistence)
    table.insert(3000)
    table.delete(0.5)
    table.vacuum()
    table.insert(1000)
    table.verify()


@pytest.mark.parametrize(
    "statement",
    [
        "TRUNCATE words",
        "BEGIN; TRUNCATE words; INSERT INTO words (v) VALUES ('a'); ROLLBACK",
        "BEGIN; REINDEX INDEX words_index; INSERT INTO words (v) VALUES ('a'); ROLLBACK",
        "REINDEX TABLE words",
        "VACUUM FULL words",
        "VACUUM (FREEZE, ANALYZE) words",
        "ALTER TABLE words SET UNLOGGED; ALTER TABLE words SET LOGGED",
        "ALTER TABLE words ALTER v TYPE varchar",
        "ALTER TABLE words ALTER v TYPE text USING upper(v)",
        "ALTER INDEX words_index SET (pivots = 4)",
    ],
)
def test_maintenance_is_seen_by_every_connection(db, rng, statement):
    table = Table.create(db, WORDS, rng, rows=1500)
    with db.another() as other:
        views = [table, table.through(other)]
        for view in views:
            view.compare_random(1)
        db.execute(statement)
        table.drift = 1
        for view in views:
            view.insert(600)
            view.verify(2)


def test_truncation_in_place_forgets_what_was_learned(db, rng):
    """A table that its own transaction made is truncated without getting a new file."""
    with db.transaction():
        table = Table.create(db, CASE["l2"], rng, rows=2000)
        table.compare_random(2)
        db.execute("TRUNCATE l2")
        table.drift = 1
        table.insert(2000)
        table.verify()


def test_parallel_vacuum(db, rng):
    table = Table.create(db, WORDS, rng, rows=3000)
    db.execute("CREATE INDEX second ON words USING metric (v text_damerau_ops)")
    db.execute("SET min_parallel_index_scan_size = 0")
    table.delete(0.5)
    db.execute("VACUUM (PARALLEL 2) words")
    db.execute("SELECT metric_index_check('second', true)")
    table.verify()


def test_hot_updates(db, rng):
    table = Table.create(db, WORDS, rng, indexed=False)
    db.execute("ALTER TABLE words SET (fillfactor = 30)")
    table.insert(2000)
    table.update(0.3, "note = 1")  # the build meets chains
    db.execute(table.index_definition())
    table.verify()

    size = table.index_bytes()
    with db.transaction():
        hot = "SELECT pg_stat_get_xact_tuples_hot_updated('words'::regclass)"
        before = db.value(hot)
        db.execute("UPDATE words SET note = 2")
        assert db.value(hot) - before == 2000
    assert table.index_bytes() == size
    table.verify()
    table.vacuum()
    table.verify()


def test_partial_expression_index(db, rng):
    table = Table.create(db, WORDS, rng, rows=2000, indexed=False)
    table.key, table.predicate = "upper(v)", "note = 0"
    table.update(0.3, "note = 1")
    db.execute(table.index_definition())
    for _ in range(5):
        table.change()
    table.vacuum()
    table.verify(10)

    # With the predicate alone, the scan has no key at all.
    for keyless in ("SELECT id FROM words WHERE note = 0", "SELECT count(*) FROM words"):
        with db.transaction():
            force(db, INDEX)
            found = db.rows(keyless)
        assert sorted(found) == sorted(table.by_brute_force(keyless))


def test_deleting_what_a_search_found(db, rng):
    table = Table.create(db, WORDS, rng, rows=2000)
    nearest = "SELECT ctid FROM words ORDER BY v <~~> 'hello' LIMIT 25 FOR UPDATE"
    assert len(table.by_index(f"DELETE FROM words WHERE ctid IN ({nearest}) RETURNING id")) == 25
    table.verify()


def test_update_that_scans_the_index_it_changes(db, rng):
    table = Table.create(db, WORDS, rng, rows=3000)
    expected = table.by_brute_force("SELECT id FROM words WHERE v <~~> 'hello' <= 9")
    changed = table.by_index("UPDATE words SET v = v || 'o' WHERE v <~~> 'hello' <= 9 RETURNING id")
    assert sorted(changed) == sorted(expected)
    table.verify()


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("ALTER TABLE words ADD EXCLUDE USING metric (v WITH =)", "exclusion"),
        ("CLUSTER words USING words_index", "cluster"),
        ("CREATE UNIQUE INDEX ON words USING metric (v)", "unique"),
        ("CREATE INDEX ON words USING metric (v) INCLUDE (id)", "included"),
        ("CREATE INDEX ON words USING metric (v DESC)", "ASC/DESC"),
    ],
)
def test_refusals_give_the_reason(db, rng, statement, reason):
    table = Table.create(db, WORDS, rng)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=reason):
        db.execute(statement)
    table.insert(100)
    table.verify()


@pytest.mark.parametrize(
    ("case", "value", "fault"),
    [
        ("l2", "'{1,2,3}'", "dimension"),
        ("l2", "'{}'", "empty"),
        ("l2", "array_fill(1, ARRAY[4, 6])", "nested|one-dimensional"),
        ("l2", "array_fill(1::real, ARRAY[23]) || NULL::real", "(?i)null"),
        ("l2", "array_fill('NaN'::real, ARRAY[24])", "NaN"),
        ("l2", "array_fill('Infinity'::real, ARRAY[24])", "(?i)infinit"),
        ("l2", "array_fill(1, ARRAY[16001])", "16,?000"),
        ("words", "repeat('a', 2000000)", "1 MB|1048576"),
        ("tanimoto", "B'101'", "length|bits"),
        ("bytes", "'\\x00'", "length|bytes"),
    ],
)
def test_bad_keys_are_refused_and_leave_the_index_intact(db, rng, case, value, fault):
    table = Table.create(db, CASE[case], rng, rows=300)
    insert = f"INSERT INTO {table.name} (v) VALUES ({value})"
    refusal = (psycopg.DataError, psycopg.errors.ProgramLimitExceeded)
    with pytest.raises(refusal, match=fault):
        db.execute(insert)
    table.verify()

    with pytest.raises(refusal, match=fault), db.transaction():
        db.execute(f"DROP INDEX {table.index}")
        db.execute(insert)
        db.execute(table.index_definition())
    table.verify()


def check_two_dimensions(table):
    table.insert_values(["{1,2}", "{3,4}"])
    assert table.by_index("SELECT v FROM l2 ORDER BY v <-> '{3,3}' LIMIT 1") == [([3, 4],)]
    table.check()


@pytest.mark.parametrize(
    "emptying",
    [["DELETE FROM l2"], ["DELETE FROM l2", "VACUUM l2"], ["UPDATE l2 SET v = NULL"]],
    ids=["deleted", "vacuumed", "nulled"],
)
def test_emptied_index_takes_another_dimension(db, rng, emptying):
    table = Table.create(db, CASE["l2"], rng, rows=2000)
    for statement in emptying:
        db.execute(statement)
    assert table.by_index("SELECT v FROM l2 WHERE v <-> '{1,2}' < 5") == []
    check_two_dimensions(table)
    table.vacuum()
    table.check()


def test_rolled_back_rows_do_not_fix_the_dimension(db, rng):
    table = Table.create(db, CASE["l2"], rng)
    with db.transaction():
        with db.transaction(force_rollback=True):
            table.insert(300)
        with pytest.raises(psycopg.DataError, match="expected 1 dim"), db.transaction():
            db.execute("INSERT INTO l2 (v) VALUES ('{1}'), ('{1,2,3}')")
        check_two_dimensions(table)


def test_any_row_that_may_be_seen_keeps_the_dimension(db, rng):
    table = Table.create(db, CASE["l2"], rng, rows=2000)

    def is_refused():
        with pytest.raises(psycopg.DataError, match="dimensions, not 2"), db.transaction():
            table.insert_values(["{1,2}"])

    with db.transaction(force_rollback=True):
        table.delete(1)
        is_refused()
    # The one row left is reached through a dead version of itself.
    db.execute("DELETE FROM l2 WHERE id <> (SELECT max(id) FROM l2 WHERE v IS NOT NULL)")
    db.execute("UPDATE l2 SET note = note + 1")
    is_refused()
    with db.another() as other:
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        table.delete(1)
        is_refused()
        assert len(table.through(other).compare(table.nearest(5))) == 1
        other.execute("COMMIT; BEGIN")
        table.through(other).insert(20)
        is_refused()
        other.execute("ROLLBACK")
    check_two_dimensions(table)
