"""Filter columns lose no row, and rule out inside the index the rows that they can."""

from dataclasses import dataclass

import psycopg
import pytest
from table import INDEX, SEQUENTIAL, force

ROWS = 3000
KEY = "ARRAY[sin(i), cos(i * 1.7), sin(i * 0.31)]::real[]"
DISTANCE = "v <-> '{0.1, 0.2, 0.3}'"
COMPARISONS = ("=", "<", "<=", ">", ">=")


def run(db, query, plan):
    with db.transaction():
        force(db, plan)
        scans = "SELECT pg_stat_get_xact_numscans('filtered'::regclass)"
        before = db.value(scans)
        rows = db.rows(query)
        assert (db.value(scans) > before) == (plan is INDEX), query
    return rows


def compare(db, condition):
    """Returns how many rows that fail the condition the index did not rule out."""
    query = f"SELECT id FROM things WHERE {condition} AND {DISTANCE} < 9"
    expected = sorted(run(db, query, SEQUENTIAL))
    assert sorted(run(db, query, INDEX)) == expected, condition
    (((plan,),),) = run(db, f"EXPLAIN (ANALYZE, FORMAT JSON) {query}", INDEX)
    kept_in_vain = plan["Plan"].get("Rows Removed by Filter", 0)
    kept_in_vain += plan["Plan"].get("Rows Removed by Index Recheck", 0)
    if plan["Plan"]["Node Type"] == "Custom Scan":
        # Every row is in the range, so each one that the index keeps is measured.
        measured = db.value("SELECT distance_calls FROM metric_last_scan()")
        assert measured == len(expected) + kept_in_vain, condition
    return kept_in_vain


def compare_nearest(db, condition):
    """Returns how many rows the filter columns ruled out."""
    query = f"SELECT {DISTANCE} FROM things WHERE {condition} ORDER BY 1 LIMIT 10"
    assert run(db, query, SEQUENTIAL) == run(db, query, INDEX), condition
    return db.value("SELECT pruned_by_filter FROM metric_last_scan()")


def check(db):
    db.execute("SELECT metric_index_check('filtered', heapallindexed => true)")


def create(db, columns, values, rows=ROWS, index="f"):
    """`values` are expressions of the row's number, i."""
    db.execute(f"CREATE TABLE things (id serial, v real[], {columns})")
    insert(db, values, 1, rows)
    db.execute(f"CREATE INDEX filtered ON things USING metric ({index}, v)")


def insert(db, values, first, last):
    db.execute(
        f"INSERT INTO things SELECT i, {KEY}, {values} FROM generate_series({first}, {last}) i"
    )


@dataclass
class Type:
    name: str
    usual: str  # an expression of n, which is from 0 to 499
    extremes: str = ""  # literals, separated by |
    others: str = ""  # expressions of other types to compare with, likewise
    ordered: bool = True  # the index decides < and >
    rounded: bool = False  # it may keep rows near a bound
    setup: str = ""

    def literals(self):
        return [f"'{text}'::{self.name}" for text in self.extremes.split("|") if self.extremes]

    def values(self):
        """One row in twenty is NULL, and as many are extreme."""
        usual = self.usual.replace("{n}", "((i * 7919::bigint % 500)::int)")
        odd = self.literals() or [f"NULL::{self.name}"]
        cases = " ".join(f"WHEN {at} THEN {value}" for at, value in enumerate(odd))
        return f"""CASE i % 20 WHEN 0 THEN NULL WHEN 1 THEN CASE i / 20 % {len(odd)} {cases} END
                   ELSE ({usual})::{self.name} END"""


DAYS = "'infinity'::date|'-infinity'::date|'2000-01-01'::date|'5874897-12-31'::date"
INSTANTS = "'1999-12-31 23:59:59.999999'::timestamp|'infinity'::timestamp|'2000-02-01'::timestamp"
FLOATS = "NaN|Infinity|-Infinity|0|-0|1e-45|-1e-45|3e38|0.1"
STRINGS = "| |a|a |A|é|zzzzzzzz|zzzzzzzzz|🙂"
WORD = "left(md5({n}::text), 1 + {n} % 12)"

# fmt: off
TYPES = [
    Type("smallint", "{n} - 250", "-32768|32767", "70000|-5000000000|3"),
    Type("integer", "{n} * 1000 - 9000", "-2147483648|2147483647", "0::smallint|5000000000"),
    Type("bigint", "hashint8extended({n}, 0)", "-9223372036854775808|9223372036854775807", "0"),
    Type("boolean", "{n} % 3 = 0"),
    Type("real", "({n} - 250) / 7.0", FLOATS, "0.1::float8|1e300::float8|'NaN'::float8|3"),
    Type("float8", "exp({n} / 9.0) * ({n} % 3 - 1)", FLOATS + "|5e-324", "0.1::real|'-0'::real"),
    Type("numeric", "({n} - 100) / 3.0", "NaN|Infinity|-Infinity|0.00|1e400|-1e-400|1.0|1.000",
         "1|1.00000000000000000000001", rounded=True),
    Type("money", "{n} - 99.5", "-92233720368547758.08"),
    Type("oid", "{n}", "4294967295"),
    Type("pg_lsn", "'0/' || {n}", "FFFFFFFF/0"),
    Type('"char"', "chr(33 + {n} % 90)", r"|\377"),
    Type("date", "'1999-06-01'::date + {n}", "infinity|-infinity|4713-01-01 BC|294276-12-31",
         INSTANTS),
    Type("timestamp", "'1999-12-01'::timestamp + {n} * interval '4 hours 1.000001 s'",
         "infinity|-infinity|2000-01-01", DAYS),
    Type("timestamptz", "'1999-12-01'::timestamptz + {n} * interval '4 hours'",
         "infinity|-infinity|294276-12-31 23:59:59+00"),
    Type("time", "'00:00'::time + {n} * interval '171 s'", "24:00|00:00"),
    Type("timetz", "({n} % 24) || ':' || ({n} % 60) || '+' || ({n} % 13)",
         "24:00-15|00:00+15|12:00+00|13:00+01", rounded=True),
    Type("interval", "({n} - 200) * interval '7 hours'",
         "1 month|30 days|720 hours|178000000 years|-178000000 years|1 day -24 hours",
         rounded=True),
    Type("text", WORD, STRINGS, "'a'::name|'c4'::varchar", rounded=True),
    Type("varchar(20)", WORD, STRINGS, "'a'::text", rounded=True),
    Type("char(12)", WORD, STRINGS, "'a   '::bpchar", rounded=True),
    Type("name", WORD, STRINGS, "'a'::text", rounded=True),
    Type("bytea", "int4send(hashint4({n}))", r"|\x00|\x0000|\xffffffffffffffffff", rounded=True),
    Type("uuid", "md5({n}::text)", "|".join(("0" * 32, "0" * 31 + "1", "f" * 32)), rounded=True),
    Type("mood", "(enum_range(NULL::mood))[1 + {n} % 4]",
         setup="""CREATE TYPE mood AS ENUM ('sad', 'glad');
                  ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
                  ALTER TYPE mood ADD VALUE 'grim' BEFORE 'sad'"""),
    Type("birthday", "'1950-01-01'::date + 30 * {n}", "infinity", INSTANTS,
         setup="CREATE DOMAIN day AS date; CREATE DOMAIN birthday AS day"),
    Type("inet", "'10.0.0.0'::inet + {n}", "::1|10.0.0.1/8", "'10.0.0.1'::cidr", ordered=False),
    Type("varbit", "{n}::bit(9)", "|0|00", ordered=False),
    Type("jsonb", "jsonb_build_object('a', {n})", "null|1|1.0|[]", ordered=False),
    Type("numrange", "numrange({n}, {n} + 1)", "empty|[1.0,2.00)|(,)", ordered=False),
]
# fmt: on


def conditions(db, type, rng):
    """Pairs of a condition and whether it needs the type's order."""
    stored = db.column("SELECT DISTINCT f::text FROM things WHERE f IS NOT NULL ORDER BY 1")
    usual = [
        f"'{text.replace(chr(39), chr(39) * 2)}'::{type.name}" for text in rng.choices(stored, k=90)
    ]
    bounds = usual[:2] + type.literals() + [other for other in type.others.split("|") if other]
    for bound in bounds:
        for operator in COMPARISONS:
            sides = ["f", bound][:: rng.choice([1, -1])]
            yield f"{sides[0]} {operator} {sides[1]}", operator != "="
    yield "f IS NULL", False
    yield "f IS NOT NULL", False
    yield f"f = (SELECT NULL::{type.name})", False
    yield f"f IN ({usual[0]}, NULL, {usual[1]}, {usual[0]})", False
    yield f"f IN ({', '.join(usual)})", False
    yield f"f BETWEEN {usual[2]} AND {usual[3]}", True
    yield f"f BETWEEN {usual[3]} AND {usual[2]}", True
    yield f"f < ANY (ARRAY[{usual[4]}, {usual[5]}])", True


@pytest.mark.parametrize("type", TYPES, ids=lambda type: type.name)
def test_every_type_under_every_comparison(db, rng, type):
    for command in filter(None, type.setup.split(";")):
        db.execute(command)
    create(db, f"f {type.name}", type.values(), rows=ROWS // 2)
    insert(db, type.values(), ROWS // 2 + 1, ROWS)
    db.execute("DELETE FROM things WHERE id % 7 = 0 OR v[1] > 0.8")
    db.execute("VACUUM things")
    insert(db, type.values(), ROWS + 1, ROWS + 50)
    check(db)
    for condition, needs_order in conditions(db, type, rng):
        kept_in_vain = compare(db, condition)
        if type.ordered or not needs_order:
            assert kept_in_vain <= (ROWS // 25 if type.rounded else 0), condition
        if rng.random() < 0.2:
            compare_nearest(db, condition)


def test_values_that_share_a_tag(db):
    create(db, "f bigint", "nullif(9223372036854775807 - i % 5, 9223372036854775803)", rows=500)
    for bound in range(2**63 - 4, 2**63):
        for operator in COMPARISONS:
            compare(db, f"f {operator} {bound}")
    assert compare(db, "f IS NULL") == compare(db, "f IS NOT NULL") == 0


@pytest.mark.parametrize("type", ["date", "timestamp", "timestamptz"])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("UTC", "2024-03-10"),
        ("America/New_York", "2024-03-10"),  # skips an hour
        ("America/New_York", "2024-11-03"),  # repeats one
        ("America/Sao_Paulo", "2018-11-04"),  # skips midnight
        ("Pacific/Apia", "2011-12-30"),  # skips the day
        ("Europe/Berlin", "9000-03-30"),
        ("FAR+160", "2024-03-10"),
    ],
)
def test_comparisons_that_depend_on_the_time_zone(db, type, zone, day):
    db.execute("SET TIME ZONE 'Asia/Tokyo'")
    create(db, f"f {type}", f"'{day}'::timestamp + (i - 1000) * interval '20 minutes'", rows=2000)
    db.execute(f"SET TIME ZONE '{zone}'")
    for minutes in (-1440, -30, 0, 90, 150, 180, 1440):
        local = f"('{day}'::timestamp + interval '{minutes} minutes')"
        others = [local, f"{local}::date"] if type == "timestamptz" else [f"{local}::timestamptz"]
        for other in others:
            for operator in COMPARISONS:
                # A change of the clocks leaves the rows within its length in doubt.
                assert compare(db, f"f {operator} {other}") <= 2 * 72


@pytest.mark.parametrize("type", ["date", "timestamp", "timestamptz"])
def test_the_ends_of_time(db, type):
    days = "'{infinity, -infinity, 294276-12-31, 4714-11-25 BC, 2000-01-01}'"
    beyond = "CASE WHEN i % 7 = 0 THEN '294277-01-01'::date + i END" if type == "date" else "NULL"
    create(db, f"f {type}", f"coalesce({beyond}, ({days}::{type}[])[1 + i % 5])", rows=200)
    bounds = [f"'{day}'::date" for day in ("294277-01-01", "5874897-12-31", "4714-11-24 BC")]
    for other in ("timestamp", "timestamptz"):
        for instant in ("infinity", "-infinity", "294276-12-31 23:59+00", "4714-11-24 00:00+00 BC"):
            bounds.append(f"'{instant}'::{other}")
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):
        db.execute(f"SET TIME ZONE '{zone}'")
        for bound in bounds:
            for operator in COMPARISONS:
                compare(db, f"f {operator} {bound}")


@pytest.mark.parametrize("column", ["C", "en-x-icu"])
def test_text_ranges_are_decided_only_in_byte_order(db, column):
    if not db.rows("SELECT FROM pg_collation WHERE collname = 'en-x-icu'"):
        pytest.skip("this PostgreSQL has no ICU")
    db.execute(
        "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = 0)"
    )
    create(db, f'f text COLLATE "{column}"', "chr(65 + i % 26 + 32 * (i % 3 / 2)) || i % 11")
    for query in ("C", "en-x-icu", "caseless"):
        for operator in COMPARISONS:
            kept_in_vain = compare(db, f"""f {operator} 'm5' COLLATE "{query}" """)
            if column == query == "C" or (operator == "=" and query != "caseless"):
                assert kept_in_vain < ROWS // 100
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="nondeterministic"):
        db.execute("CREATE INDEX ON things USING metric (f COLLATE caseless, v)")


def test_an_enum_label_that_is_newer_than_the_transaction(db):
    db.execute("CREATE TYPE size AS ENUM ('small', 'large')")
    create(db, "f size", "(enum_range(NULL::size))[1 + i % 2]", rows=100)
    query = f"SELECT count(*) FROM things WHERE f > 'small' AND {DISTANCE} < 9"
    with db.transaction(), db.another() as other:
        force(db, INDEX)
        assert db.value(query) == 50
        other.execute("ALTER TYPE size ADD VALUE 'huge'")
        insert(other, "'huge'", 101, 110)
        assert db.value(query) == 60


@pytest.mark.parametrize(
    ("type", "label"),
    [
        ("text", "'tag' || {n}"),
        ("varchar", "'tag' || {n}"),
        ("int", "{n}"),
        ("bigint", "{n} * 1e12"),
        ("uuid", "md5({n}::text)"),
        ("date", "'2024-01-01'::date + {n}"),
        ("inet", "'10.0.0.0'::inet + {n}"),
    ],
)
def test_arrays_of_labels(db, type, label):
    def of(number):
        return f"({label.replace('{n}', f'({number})')})::{type}"

    def array(*numbers):
        return f"ARRAY[{', '.join(map(of, numbers))}]::{type}[]"

    values = f"""CASE i % 20 WHEN 0 THEN NULL WHEN 1 THEN '{{}}' WHEN 2 THEN '{{NULL}}'
                 WHEN 3 THEN {array("i % 3", "NULL::int", "i % 3")}
                 WHEN 4 THEN ARRAY[{array("i % 3")}, {array("i % 17")}]
                 ELSE {array("i % 3", "10 + i % 17", "100 + i % 301")} END"""
    create(db, f"f {type}[]", values, rows=ROWS // 2)
    insert(db, values, ROWS // 2 + 1, ROWS)
    db.execute("DELETE FROM things WHERE id % 7 = 0")
    db.execute("VACUUM things")
    check(db)
    for labels in ([1], [15], [999], [2, 12], [105, 106, 20], [1, 1]):
        for condition in (
            f"f @> {array(*labels)}",
            f"{array(*labels)} <@ f",
            f"f && {array(*labels)}",
            f"{array(*labels, 'NULL::int')} && f",
            f"f = {array(*labels, 11, 101)}",
        ):
            assert compare(db, condition) <= ROWS // 20, condition
            assert compare_nearest(db, condition) > 0, condition
        assert compare(db, f"{of(labels[0])} = ANY (f)") <= ROWS // 20
    for condition in (
        "f @> '{}'",
        "f && '{}'",
        "f && '{NULL}'",
        "f @> '{NULL}'",
        "f IS NULL",
        "f IS NOT NULL",
        f"f @> (SELECT NULL::{type}[])",
    ):
        assert compare(db, condition) == 0, condition
    for undecided in (
        "f = '{NULL}'",
        "f = '{}'",
        f"f <@ {array(0, 1)}",
        f"f > {array(1)}",
        f"{of(1)} = ALL (f)",
        f"{of(1)} < ANY (f)",
        f"NOT f && {array(1)}",
    ):
        compare(db, undecided)


def test_eight_columns_together(db, rng):
    columns = "a int, b timestamptz, c text[], d uuid, e text, f float8, g bigint, h int[]"
    values = """i % 3, now() - i % 1000 * interval '2 hours', ARRAY['t' || i % 11, 'u' || i % 7],
                md5((i % 5)::text)::uuid, md5((i % 97)::text), tan(i), hashint8extended(i, 1),
                ARRAY[i % 13, i]"""
    create(db, columns, values, index="a, b, c, d, e, f, g, h")
    insert(db, values, ROWS + 1, ROWS + 700)
    check(db)
    parts = [
        "a = 1",
        "b > now() - interval '30 days'",
        "c @> '{t3}'",
        "d <= md5('1')::uuid",
        "e > '4'",
        "f BETWEEN -1 AND 8",
        "g > 0",
        "h && '{1, 2, 3, 4}'",
    ]
    for _ in range(30):
        condition = " AND ".join(rng.sample(parts, rng.randint(2, 5)))
        assert compare(db, condition) <= ROWS // 8, condition
        assert compare_nearest(db, condition) > 0, condition
    with pytest.raises(psycopg.errors.TooManyColumns):
        db.execute("CREATE INDEX ON things USING metric (id, a, b, c, d, e, f, g, h, v)")


def regions_visited(db, condition="true"):
    total = 0
    for x in (-0.9, -0.4, 0.1, 0.5, 0.8):
        distance = f"v <-> '{{{x}, {-x}, {x / 2}}}'"
        run(db, f"SELECT id FROM things WHERE {condition} ORDER BY {distance} LIMIT 10", INDEX)
        total += db.value("SELECT regions_visited FROM metric_last_scan()")
    return total


@pytest.mark.parametrize(
    ("column", "value", "index"),
    [
        ("f date", "'2020-01-01'::date + i / 1000", "f"),
        ("f timestamptz", "to_timestamp(i)", "f"),
        ("f bigint", "i", "f"),
        ("f uuid", "md5(i::text)::uuid", "f"),
        ("f int", "i % 100", "f range_filter_ops"),
        ("f int[]", "ARRAY[i % 100]", "f"),
    ],
)
def test_columns_that_leave_the_clustering_alone(db, column, value, index):
    create(db, column, value, rows=40_000, index=index)
    with_column = regions_visited(db)
    db.execute("DROP INDEX filtered; CREATE INDEX filtered ON things USING metric (v)")
    assert with_column <= 1.1 * regions_visited(db)


def test_a_tenant_has_its_own_regions_whatever_the_other_columns(db):
    values = "i % 40, '2020-01-01'::date + i % 999, i"
    create(db, "tenant int, day date, serial int", values, 20_000, "day, tenant, serial")
    insert(db, values, 20_001, 24_000)
    assert regions_visited(db, "tenant = 7 AND day > '2022-09-01'") <= 5 * 4


@pytest.mark.parametrize(
    ("type", "reason"),
    [
        ("json", "no default B-tree operator class"),
        ("point[]", "no default B-tree operator class"),
        ("real[]", "is a vector"),
        ("tsvector", "no hash function"),
        ("pair", "composite"),
    ],
)
def test_a_column_that_cannot_be_a_filter_is_told_why(db, type, reason):
    db.execute(f"CREATE TYPE pair AS (a int, b int); CREATE TABLE things (f {type}, word text)")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=f'(?s)"f" cannot be.*{reason}'):
        db.execute("CREATE INDEX ON things USING metric (f, word)")
