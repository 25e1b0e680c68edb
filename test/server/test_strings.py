"""What the regression files cannot show of texts and users' metrics."""

import psycopg
import pytest


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(above[j] + (x != y), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def indexed(db, query, *parameters):
    db.execute("SET enable_seqscan = off")
    assert "Index" in "".join(db.column(f"EXPLAIN {query}", *parameters))
    return db.column(query, *parameters)


@pytest.mark.parametrize(
    ("encoding", "alphabet", "text", "folded"),
    [
        # LATIN1 has no Greek mu, which is what the micro sign folds to.
        ("LATIN1", "abéèÿß", "Éß µ", "ess µ"),
        ("WIN1251", "aбвгдё", "ЁЖ", "еж"),
        ("EUC_JP", "a日本語ｱé", "Ａｱé語", "aアe語"),
        ("EUC_KR", "a한글말국", "A한글", "a한글"),
        ("EUC_TW", "a中文乂乜", "A乂", "a乂"),
    ],
)
def test_distances_count_characters(cluster, rng, encoding, alphabet, text, folded):
    name = encoding.lower()
    with cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    words = ["".join(rng.choices(alphabet, k=rng.randrange(9))) for _ in range(400)]
    words += ["".join(rng.choices(alphabet, k=90)) for _ in range(4)]
    with psycopg.connect(cluster.conninfo(name), client_encoding="UTF8") as db:
        db.execute("CREATE EXTENSION metricdb")
        db.execute("CREATE TABLE words AS SELECT unnest(%s::text[]) AS word", [words])
        db.execute("CREATE INDEX ON words USING metric (word)")
        db.execute("SET enable_seqscan = off")
        assert db.execute("SELECT metric_fold(%s)", [text]).fetchone() == (folded,)
        for query in words[:3] + words[-1:]:
            found = db.execute("SELECT word <~~> %s FROM words ORDER BY 1 LIMIT 20", [query])
            assert [d for (d,) in found] == sorted(levenshtein(query, w) for w in words)[:20]
        assert db.execute("SELECT distance_calls FROM metric_last_scan()").fetchone()[0] >= 20


def test_one_minus_cosine_is_refused_where_only_near_duplicates_show_it(db):
    db.execute("""
        CREATE FUNCTION cosine(a real[], b real[]) RETURNS float8 IMMUTABLE RETURN a <=> b;
        CREATE FUNCTION chord(a real[], b real[]) RETURNS float8 IMMUTABLE RETURN sqrt(a <=> b);
        SELECT metric_define('cosine_ops', 'cosine(real[], real[])'),
               metric_define('chord_ops', 'chord(real[], real[])'), setseed(0);
        CREATE TABLE items AS
        SELECT id, array_agg(random() - 0.5)::real[] AS v
        FROM generate_series(1, 2000) AS id, generate_series(1, 96) GROUP BY id;
        CREATE INDEX growing ON items USING metric (v cosine_ops);
        CREATE INDEX ON items USING metric (v chord_ops);
        CREATE VIEW copies AS SELECT id, v[:95] || 0::real AS v FROM items;
    """)
    with pytest.raises(psycopg.DataError, match=r"(?s)triangle inequality.*Here x = .*square root"):
        db.execute("INSERT INTO items SELECT * FROM copies")
    db.execute("SELECT metric_index_check('growing', true); DROP INDEX growing")
    db.execute("INSERT INTO items SELECT * FROM copies WHERE id <= 10")
    with pytest.raises(psycopg.DataError, match="triangle inequality"):
        db.execute("CREATE INDEX ON items USING metric (v cosine_ops)")
    db.execute("REINDEX TABLE items")


def test_a_relaxed_metric_survives_a_dump_and_still_goes_with_its_function(cluster, db):
    db.execute("""
        CREATE SCHEMA "My Schema";
        SET search_path = "My Schema", public;
        CREATE FUNCTION gap(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT a - b';
        CREATE FUNCTION squared(a int, b int) RETURNS float8 LANGUAGE plpgsql IMMUTABLE
          AS 'BEGIN RETURN gap(a, b) ^ 2; END';
        SELECT metric_define('100% "ops"', 'squared(int, int)', relaxation => 2);
        CREATE TABLE numbers AS SELECT generate_series(1, 300) AS n;
        CREATE INDEX ON numbers USING metric (n "100% ""ops"\"");
    """)
    dump = cluster.folder / "relaxed.dump"
    cluster.run("pg_dump", "-Fc", "-f", dump, db.info.dbname)
    cluster.run("pg_restore", "--clean", "--exit-on-error", "-d", db.info.dbname, dump)
    within = indexed(db, "SELECT n FROM numbers WHERE squared(n, 50) <= 4")
    assert sorted(within) == [48, 49, 50, 51, 52]
    db.execute("DROP FUNCTION squared CASCADE")
    assert db.column("SELECT proname FROM pg_proc WHERE starts_with(proname, '100')") == []
    assert db.column("SELECT opcname FROM pg_opclass WHERE starts_with(opcname, '100')") == []


def test_padded_and_caseless_columns_are_indexed_as_the_manual_says(db):
    db.execute("""
        CREATE EXTENSION citext;
        CREATE TABLE parts (code char(8), name citext, hash integer);
        INSERT INTO parts VALUES ('AB-1', 'Éclair', -1), ('XY-22', 'Bun', 0);
        CREATE INDEX ON parts USING metric ((code::text));
        CREATE INDEX ON parts USING metric (metric_fold(name));
        CREATE INDEX ON parts USING metric ((hash::bit(32)));
    """)
    for condition in (
        "code <~~> 'AB-2' <= 1",
        "metric_fold(name) <~~> metric_fold('ECLAIRS') <= 1",
        "hash::bit(32) <^> 2147483647::bit(32) <= 1",
    ):
        assert indexed(db, f"SELECT hash FROM parts WHERE {condition}") == [-1]
