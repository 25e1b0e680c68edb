"""The extension as a whole: where it installs, what it leaves behind, and who may use it."""

import psycopg
import pytest
from classes import CASE, CASES, available_cases
from table import Table

MEMBERS = """SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
             WHERE deptype = 'e' AND extname LIKE 'metricdb%'"""
FUNCTIONS = f"pg_proc WHERE ('pg_proc'::regclass, oid) IN ({MEMBERS})"


@pytest.fixture
def full_db(db):
    """With metricdb_vector too, where that is possible."""
    CASE["vector_l2"].install(db)
    return db


def test_every_operator_class_is_in_the_list(full_db):
    families = """SELECT array_agg(opcname::text) FROM pg_opclass JOIN pg_am a ON a.oid = opcmethod
                  WHERE amname = 'metric'
                  AND opcfamily IN (SELECT amprocfamily FROM pg_amproc WHERE amprocnum = 1)
                  GROUP BY opcfamily"""
    listed = {case.operator_class for case in CASES}
    assert [names for names in full_db.column(families) if not listed & set(names)] == []


def test_every_operator_class_is_valid(db):
    available_cases(db)
    invalid = """SELECT opcname FROM pg_opclass c JOIN pg_am am ON am.oid = opcmethod
                 WHERE CASE WHEN amname = 'metric' THEN NOT amvalidate(c.oid) END"""
    assert db.column(invalid) == []


def test_every_object_has_a_comment(full_db):
    # A class brings its family into being, and a type its array and its row's relation.
    uncommented = f"""
        SELECT pg_describe_object(classid, objid, 0) FROM ({MEMBERS}) member
        WHERE NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (classid, objid))
        AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.deptype = 'i'
                        AND (d.classid, d.objid) = (member.classid, member.objid))
        AND classid <> 'pg_opfamily'::regclass"""
    assert full_db.column(uncommented) == []


def test_functions_are_declared_truthfully(full_db):
    def functions(condition):
        return full_db.column(f"SELECT proname FROM {FUNCTIONS} AND ({condition})")

    computes = """oid IN (SELECT oprcode FROM pg_operator)
                  OR oid IN (SELECT amproc FROM pg_amproc WHERE amprocnum = 1)
                  OR proname ~ '^metric_(fold|hash64|subspace|weighted)$'"""
    assert len(functions(computes)) > 10
    assert functions(f"({computes}) AND (provolatile, proparallel) <> ('i', 's')") == []
    assert functions("proname ~ '^metric_(define|index|last|profile)' AND provolatile = 'i'") == []
    assert functions("proname IN ('metric_define', 'metric_last_scan') AND proparallel = 's'") == []
    assert functions("prosecdef OR proname !~ '^metric'") == []


def test_drop_extension_leaves_nothing(empty_db, rng):
    def objects():
        catalogs = (
            "am amop amproc cast class depend description operator opclass opfamily proc type"
        )
        return {
            name: empty_db.value(f"SELECT count(*) FROM pg_{name}") for name in catalogs.split()
        }

    before = objects()
    empty_db.execute("CREATE EXTENSION metricdb")
    tables = [Table.create(empty_db, case, rng, rows=5) for case in available_cases(empty_db)]
    empty_db.execute("DROP EXTENSION metricdb CASCADE")
    for table in tables:
        assert empty_db.value(f"SELECT count(*) FROM {table.name}") == 5
        empty_db.execute(f"DROP TABLE {table.name}")
    empty_db.execute("DROP EXTENSION IF EXISTS vector")
    empty_db.execute("DROP FUNCTION IF EXISTS haversine, squared CASCADE")
    assert objects() == before


def test_installs_into_any_schema(empty_db, rng):
    db = empty_db
    db.execute('CREATE SCHEMA "Odd name"; CREATE EXTENSION metricdb SCHEMA "Odd name"')
    db.execute('SET search_path = public, "Odd name"')
    for case in available_cases(db):
        Table.create(db, case, rng, rows=20).verify(1)

    db.execute("RESET search_path")
    db.execute("CREATE TABLE places (name text); INSERT INTO places VALUES ('Paris'), ('Rome')")
    db.execute("CREATE INDEX places_index ON places USING metric (name)")
    db.execute("SET enable_seqscan = off")
    query = """SELECT name FROM places ORDER BY name OPERATOR("Odd name".<~~>) 'Roma' LIMIT 1"""
    assert "places_index" in str(db.rows(f"EXPLAIN {query}"))
    assert db.value(query) == "Rome"
    for call in (
        "metric_index_check('places_index', true)",
        "metric_index_info('places_index')",
        "metric_last_scan()",
        "metric_profile('words', 'v')",
        "metric_profile_histogram('words', 'v')",
        "metric_define('again_ops', 'haversine(point, point)')",
    ):
        assert db.rows(f'SELECT * FROM "Odd name".{call}')


@pytest.fixture
def ordinary_role(db):
    """Its connection sets the role; the database's tables so far belong to someone else."""
    name = f"user_of_{db.info.dbname}"
    db.execute(f"CREATE ROLE {name}; GRANT CREATE ON SCHEMA public TO {name}")
    with db.another() as connection:
        connection.execute(f"SET ROLE {name}")
        yield connection


def test_ordinary_role_indexes_its_own_tables(db, ordinary_role, rng):
    for name in ("words", "l2_filtered", "user_haversine"):
        CASE[name].install(db)
        table = Table(ordinary_role, CASE[name], rng)
        table.create_table()
        table.insert(500)
        ordinary_role.execute(table.index_definition())
        table.change()
        table.vacuum()
        table.verify()
        assert ordinary_role.rows("SELECT * FROM metric_index_info(%s)", table.index)
    assert ordinary_role.rows("SELECT * FROM metric_profile('words', 'v')")


INSPECTIONS = ["metric_index_info('words_index')", "metric_index_check('words_index')"]
PROFILES = ["metric_profile('words', 'v')", "metric_profile_histogram('words', 'v')"]


def test_ordinary_role_learns_nothing_of_other_tables(db, ordinary_role, rng):
    Table.create(db, CASE["words"], rng, rows=100)
    for call in INSPECTIONS + PROFILES:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            ordinary_role.execute(f"SELECT * FROM {call}")


def test_row_security_hides_rows_from_inspection(db, ordinary_role, rng):
    Table.create(db, CASE["words"], rng, rows=100)
    db.execute("GRANT SELECT ON words TO public; ALTER TABLE words ENABLE ROW LEVEL SECURITY")
    db.execute("CREATE POLICY few ON words USING (id <= 3)")
    for call in INSPECTIONS:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            ordinary_role.execute(f"SELECT * FROM {call}")
    ordinary_role.execute("SET enable_seqscan = off")
    assert sorted(ordinary_role.column("SELECT id FROM words ORDER BY v <~~> 'a'")) == [1, 2, 3]


def test_ordinary_role_cannot_define_a_metric(ordinary_role):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        CASE["user_haversine"].install(ordinary_role)


def test_the_library_may_be_preloaded(new_cluster):
    with new_cluster(shared_preload_libraries="metricdb").connect() as db:
        db.execute("""
            CREATE TABLE words AS SELECT i::text AS word FROM generate_series(1, 500) AS i;
            CREATE INDEX ON words USING metric (word);
            SET enable_seqscan = off;
        """)
        assert db.column("SELECT word FROM words WHERE word <~~> '123x' <= 1") == ["123"]
        assert db.value("SELECT distance_calls FROM metric_last_scan()") > 0
