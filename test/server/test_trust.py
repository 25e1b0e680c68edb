"""An index whose distance function has changed gives no wrong answer, and stops no statement."""

import psycopg
import pytest
from cluster import wait_until
from plans import settings

GAP = """CREATE OR REPLACE FUNCTION gap(a int, b int) RETURNS float8 LANGUAGE plpgsql {}
         AS $$BEGIN RETURN {}; END$$"""
WEIGHT = "CREATE OR REPLACE FUNCTION weight() RETURNS float8 IMMUTABLE RETURN {}"
SEARCH = "SELECT n FROM numbers WHERE gap({}, 700) <= 50 ORDER BY n"


def gap(
    body="public.weight() * abs(a - b)", attributes="IMMUTABLE STRICT SET search_path = public"
):
    return GAP.format(attributes, body)


ORIGINAL = f"{WEIGHT.format(1.6)}; {gap()}"
CHANGES = {
    "itself": gap("abs(a - b)"),
    "its_helper": WEIGHT.format(1),
    "some_values": gap("1.6 * abs(least(a, 720) - least(b, 720))"),
    "far_pairs": gap("least(1.6 * abs(a - b), 2500)"),
    "to_null": gap("nullif(1.6 * least(abs(a - b), 1000), 1600)"),
}


def make_numbers(db, options=""):
    db.execute(f"""{ORIGINAL};
        SELECT metric_define('gap_ops', 'gap(int, int)');
        CREATE TABLE numbers AS SELECT 1 AS tenant, generate_series(1, 2000) AS n;
        CREATE INDEX near ON numbers USING metric (tenant, n gap_ops) {options};
        ANALYZE numbers""")


@pytest.fixture
def numbers(db):
    make_numbers(db)
    return db


def searches_index(db):
    """Runs a search, compares it with a sequential scan, and says whether the index served it."""
    scans = "SELECT pg_stat_get_xact_numscans('near'::regclass)"
    with db.transaction(), settings(db, enable_seqscan="off"):
        before = db.value(scans)
        assert db.rows(SEARCH.format("n")) == db.rows(SEARCH.format("n + 0"))
        return db.value(scans) > before


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("options", ["", "WITH (pivots = 1)"], ids=["default", "one_pivot"])
def test_changed_results(db, change, options):
    make_numbers(db, options)
    notices = db.record_notices()
    assert searches_index(db)
    db.execute(CHANGES[change])
    assert not searches_index(db)
    assert not searches_index(db)
    ((severity, _, hint),) = notices
    assert (severity, hint) == ("WARNING", "Run REINDEX INDEX public.near.")
    with pytest.raises(psycopg.errors.IndexCorrupted, match="no longer gives the results"):
        db.execute("SELECT metric_index_check('near')")

    db.execute(ORIGINAL)
    assert searches_index(db)


def test_change_in_another_connection(numbers):
    numbers.execute(f"SET enable_seqscan = off; PREPARE search AS {SEARCH.format('n')}")
    assert len(numbers.rows("EXECUTE search")) == 63
    with numbers.another() as other:
        other.execute(CHANGES["its_helper"])
        assert len(numbers.rows("EXECUTE search")) == 101
        other.execute("REINDEX INDEX CONCURRENTLY near")
    assert searches_index(numbers)


def test_rows_written_under_a_change_that_is_undone(numbers):
    by_filter = "SELECT count(*) FROM numbers WHERE tenant = 1"
    with numbers.another() as reader:
        reader.execute(f"SET enable_seqscan = off; PREPARE by_filter AS {by_filter}")
        assert "near" in str(reader.rows("EXPLAIN EXECUTE by_filter"))
        assert searches_index(reader)
        numbers.execute(CHANGES["its_helper"])
        numbers.execute("INSERT INTO numbers VALUES (1, 701); DELETE FROM numbers WHERE n > 1500")
        numbers.execute(ORIGINAL)
        numbers.execute("VACUUM numbers")
        assert reader.value("EXECUTE by_filter") == 1501
        assert not searches_index(reader)
    notices = numbers.record_notices()
    assert numbers.value("SELECT rows FROM metric_index_info('near')") == 1500
    assert "missed rows" in notices[0][1]
    numbers.execute("REINDEX INDEX near")
    assert searches_index(numbers)


def test_change_in_the_middle_of_an_insert(numbers):
    numbers.execute(f"""
        CREATE FUNCTION meddle(n int) RETURNS int LANGUAGE plpgsql AS $body$ BEGIN
          IF n = 690 THEN {WEIGHT.format(1)}; END IF;
          IF n = 710 THEN {WEIGHT.format(1.6)}; END IF;
          RETURN n;
        END $body$;
        INSERT INTO numbers SELECT 1, meddle(n) FROM generate_series(680, 720) n""")
    assert not searches_index(numbers)


@pytest.mark.parametrize("savepoint", [False, True], ids=["transaction", "savepoint"])
def test_rolled_back_change_leaves_the_index_usable(numbers, savepoint):
    with numbers.another() as other, numbers.transaction(force_rollback=not savepoint):
        with numbers.transaction(force_rollback=savepoint):
            numbers.execute(CHANGES["itself"])
            numbers.execute("INSERT INTO numbers VALUES (1, 701), (1, 702)")
            numbers.execute(ORIGINAL)
            assert not searches_index(numbers)
            other.execute("INSERT INTO numbers VALUES (1, 703)")
            assert searches_index(other)
        assert searches_index(numbers) == savepoint
    assert searches_index(numbers)
    numbers.execute("VACUUM numbers")
    numbers.execute("SELECT metric_index_check('near', true)")


def test_rollback_does_not_hide_what_another_transaction_missed(numbers):
    numbers.execute(CHANGES["itself"])
    with numbers.another() as other, numbers.transaction(force_rollback=True):
        numbers.execute("INSERT INTO numbers VALUES (1, 701)")
        other.execute("INSERT INTO numbers VALUES (1, 702)")
    numbers.execute(ORIGINAL)
    assert not searches_index(numbers)


def test_standby(new_cluster):
    primary = new_cluster()
    with primary.connect() as db:
        make_numbers(db)
        with new_cluster(standby_of=primary).connect() as standby:

            def replicate(command):
                db.execute(command)
                done = "SELECT pg_last_wal_replay_lsn() >= %s"
                position = db.value("SELECT pg_current_wal_flush_lsn()")
                wait_until(lambda: standby.value(done, position), "the standby has caught up")

            assert searches_index(standby)
            replicate(CHANGES["its_helper"])
            assert not searches_index(standby)
            replicate(f"BEGIN; INSERT INTO numbers VALUES (1, 701); ROLLBACK; {ORIGINAL}")
            assert searches_index(standby)
            replicate(f"{CHANGES['itself']}; INSERT INTO numbers VALUES (1, 701); {ORIGINAL}")
            assert not searches_index(standby)
            replicate("REINDEX INDEX near")
            assert searches_index(standby)


def test_no_longer_strict(numbers):
    notices = numbers.record_notices()
    numbers.execute(gap(attributes="IMMUTABLE"))
    numbers.execute("INSERT INTO numbers VALUES (1, 701), (1, NULL)")
    numbers.execute("DELETE FROM numbers WHERE n > 1000")
    for command in ("VACUUM numbers", "VACUUM FULL numbers"):
        numbers.execute(command)
        numbers.execute("SELECT metric_index_check('near', true)")
        assert searches_index(numbers)
    assert not notices


@pytest.mark.parametrize("volatility", ["STABLE", "VOLATILE"])
def test_no_longer_immutable(numbers, volatility):
    notices = numbers.record_notices()
    numbers.execute(gap(attributes=f"{volatility} STRICT"))
    assert not searches_index(numbers)
    assert "IMMUTABLE" in notices[0][2]
    numbers.execute("ALTER FUNCTION gap IMMUTABLE")
    assert searches_index(numbers)

    numbers.execute(f"ALTER FUNCTION gap {volatility}")
    numbers.execute("INSERT INTO numbers VALUES (1, 701); DELETE FROM numbers WHERE n > 1000")
    numbers.execute("VACUUM numbers")
    numbers.execute("VACUUM FULL numbers")
    with pytest.raises(psycopg.errors.InvalidFunctionDefinition, match="must be IMMUTABLE"):
        numbers.execute("CREATE INDEX ON numbers USING metric (n gap_ops)")
    numbers.execute("ALTER FUNCTION gap IMMUTABLE")
    assert not searches_index(numbers)
    numbers.execute("REINDEX INDEX near")
    assert searches_index(numbers)


def test_a_function_that_fails_stops_only_what_needs_it(numbers):
    numbers.execute(gap("1 / (a - a)"))
    with numbers.another() as db:
        db.execute("SET enable_seqscan = off")
        assert db.value("SELECT count(*) FROM numbers WHERE tenant = 1") == 2000
        db.execute("DELETE FROM numbers WHERE n % 10 > 0")
        db.execute("VACUUM ANALYZE numbers")
        assert db.value("SELECT rows FROM metric_index_info('near')") == 200


def test_the_function_is_tested_once_until_a_function_changes(numbers):
    numbers.execute("SET track_functions = 'pl'")

    def calls_of_an_insert():
        with numbers.transaction(force_rollback=True):
            calls = "SELECT coalesce(pg_stat_get_xact_function_calls('gap'::regproc), 0)"
            before = numbers.value(calls)
            numbers.execute("INSERT INTO numbers VALUES (1, NULL)")
            return numbers.value(calls) - before

    assert calls_of_an_insert() > 0
    assert calls_of_an_insert() == 0
    numbers.execute("CREATE FUNCTION unrelated() RETURNS int RETURN 1")
    assert calls_of_an_insert() > 0
