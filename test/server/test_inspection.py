"""Who may call metric_index_info(), and what metric_index_check() accepts."""

import psycopg
import pytest

PEOPLE = """
    CREATE TYPE person AS (name text, born int);
    CREATE TYPE couple AS (first person, second person);
    CREATE DOMAIN somebody AS person;
    CREATE TABLE people (name text, born int)"""

KEYS = {
    "person": "ROW(name, born)::person",
    "somebody": "ROW(name, born)::somebody",
    "person[]": "ARRAY[ROW(name, born)::person]",
    "couple": "ROW(ROW(name, born), NULL)::couple",
}


@pytest.mark.parametrize("type", KEYS)
def test_check_compares_values_and_not_their_storage(db, type):
    db.execute(f"""{PEOPLE};
        CREATE FUNCTION gap(a {type}, b {type}) RETURNS int IMMUTABLE
          RETURN abs(length(a::text) - length(b::text));
        SELECT metric_define('gap_ops', 'gap({type}, {type})');
        CREATE INDEX near ON people USING metric (({KEYS[type]}) gap_ops);
        INSERT INTO people VALUES (repeat('Ada ', 700), 1815)""")
    assert db.value("SELECT pg_column_compression(name) FROM people")
    db.execute("SELECT metric_index_check('near', true)")


def test_check_notices_another_value(db):
    db.execute(f"""{PEOPLE};
        CREATE FUNCTION gap(a person, b person) RETURNS int IMMUTABLE RETURN a.name <~~> b.name;
        SELECT metric_define('gap_ops', 'gap(person, person)');
        CREATE FUNCTION key(name text) RETURNS person IMMUTABLE RETURN ROW(name, 1)::person;
        CREATE INDEX near ON people USING metric (key(name) gap_ops);
        INSERT INTO people VALUES ('Ada', 1815);
        CREATE OR REPLACE FUNCTION key(name text) RETURNS person IMMUTABLE
          RETURN ROW(name, 2)::person""")
    with db.another() as fresh, pytest.raises(psycopg.errors.IndexCorrupted, match="other values"):
        fresh.execute("SELECT metric_index_check('near', true)")


def test_a_monitor_may_describe_an_index_but_not_check_it(db):
    db.execute("""
        CREATE TABLE secrets AS SELECT 'word' AS word;
        CREATE INDEX near ON secrets USING metric (word);
        SET ROLE pg_monitor""")
    assert db.value("SELECT rows FROM metric_index_info('near')") == 1
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("SELECT metric_index_check('near')")
    db.execute("SET ROLE pg_read_all_settings")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("SELECT metric_index_info('near')")
