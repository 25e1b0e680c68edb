"""Operator classes: their options, the width of hashes, and the order of arguments."""

import dataclasses

import psycopg
import pytest
from classes import CASE
from table import Query, Table


@pytest.mark.parametrize(
    ("column", "option", "applies"),
    [
        ("word", "splits", False),
        ("word", "pivots", True),
        ("v", "splits", True),
        ("v", "pivots", False),
        ("hash", "splits", False),
        ("hash", "pivots", False),
    ],
)
def test_no_option_stops_a_rebuild(db, column, option, applies):
    db.execute(
        "CREATE TABLE things AS SELECT md5(i::text) AS word, ARRAY[sin(i), cos(i)]::real[] AS v,"
        " hashint8extended(i, 0) AS hash FROM generate_series(1, 300) i"
    )
    db.execute(f"CREATE INDEX altered ON things USING metric ({column})")
    db.execute(f"ALTER INDEX altered SET ({option} = 4)")
    dumped = db.value("SELECT pg_get_indexdef('altered'::regclass)")
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    for command in (
        "VACUUM FULL things",
        "REINDEX TABLE things",
        "ALTER TABLE things SET UNLOGGED",
        f"DROP INDEX altered; {dumped}",
        "TRUNCATE things",
    ):
        warnings.clear()
        db.execute(command)
        db.execute("SELECT metric_index_check('altered')")
        expected = [] if applies else [f'option "{option}" has no effect on index "altered"']
        assert warnings == expected, command


@pytest.mark.parametrize(
    ("expression", "distance"),
    [
        ("(-1)::int <^> 0", 32),
        ("(-1)::int <^> 0::smallint", 32),
        ("(-1)::int <^> (-1)::smallint", 0),
        ("(-1)::smallint <^> 0", 16),
        ("(-1)::smallint <^> '0'", 16),
        ("(-1)::smallint <^> 0::smallint", 16),
        ("(-1)::smallint <^> -1", 0),
        ("(-1)::smallint <^> 65535", 0),
        ("metric_hamming((-32768)::smallint, 0)", 1),
        ("(-1)::bigint <^> 5", 62),
        ("(-1)::bigint <^> '5'", 62),
        ("(-1)::bigint <^> 5::smallint", 62),
        ("-1 <^> 0::bigint", 64),
        ("(-1)::smallint <^> 0::bigint", 64),
    ],
)
def test_the_width_of_a_hash(db, expression, distance):
    assert db.value(f"SELECT {expression}") == distance


def test_a_smallint_hash_is_searched_for_an_integer(db, rng):
    table = Table.create(db, CASE["hashes16"], rng, rows=2000)
    for query in (-32768, -1, 0, 32768, 65535):
        table.compare(Query(f"v <^> {query}", limit=20))
        table.compare(Query(f"v <^> {query}", f"v <^> {query} <= 5", ordered=False))
    for query in (-32769, 65536):
        with pytest.raises(psycopg.DataError, match="more than 16 bits"):
            table.by_index(f"SELECT id FROM {table.name} WHERE v <^> {query} <= 5")


def test_an_integer_column_needs_its_class_named(db):
    db.execute("CREATE TABLE things (hash int)")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="int4_hamming_ops"):
        db.execute("CREATE INDEX ON things USING metric (hash)")


def test_pgvectors_function_gets_its_arguments_as_the_query_has_them(vector_db, rng):
    """Some compilers make pgvector's distances slightly asymmetric. This function always is."""
    vector_db.execute("""
        CREATE FUNCTION lopsided(a vector, b vector) RETURNS float8
        LANGUAGE plpgsql IMMUTABLE STRICT
        AS 'BEGIN RETURN (a <-> b) * CASE WHEN a < b THEN 1 ELSE 1 + 1e-9 END; END';
        CREATE OPERATOR CLASS lopsided_ops FOR TYPE vector USING metric AS
          FUNCTION 1 (vector, vector) lopsided(vector, vector),
          FUNCTION 2 (vector, vector) metric_vector_l2_class(internal)""")
    case = dataclasses.replace(CASE["vector_l2"], operator_class="lopsided_ops")
    table = Table.create(vector_db, case, rng, rows=300)
    query = table.literal(case.source.draw(rng, 0))
    for distance in (f"lopsided(v, {query})", f"lopsided({query}, v)"):
        for _, radius in table.compare(Query(distance, limit=200))[::10]:
            table.compare(Query(distance, f"{distance} <= '{radius}'", ordered=False))
