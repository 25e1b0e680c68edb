"""Real client libraries, with their usual calls, before and after CREATE INDEX.

No planner setting is changed, so these also show that the index is chosen unaided.
"""

import asyncio

import numpy as np
import psycopg
import pytest
import sqlalchemy
from cluster import wait_until
from sqlalchemy import orm

ROWS = 6000
WIDTH = 32
OPERATORS = {"l2": "<->", "cosine": "<=>", "ip": "<#>", "l1": "<+>"}

GENERATOR = np.random.default_rng(1)
VECTORS = GENERATOR.normal(size=(ROWS + 1, 5)) @ GENERATOR.normal(size=(5, WIDTH))
VECTORS = (VECTORS + GENERATOR.normal(0, 0.05, VECTORS.shape)).astype(np.float32)
QUERY, VECTORS = VECTORS[0], VECTORS[1:]
RADIUS = float(np.sort(np.linalg.norm(VECTORS - QUERY, axis=1))[15])


def fill(db, table_and_columns, row_of):
    with db.cursor().copy(f"COPY {table_and_columns} FROM STDIN") as copy:
        for number, vector in enumerate(VECTORS):
            copy.write_row(row_of(number, str(vector.tolist())))
    db.execute("ANALYZE")


@pytest.fixture
def items(vector_db):
    vector_db.execute(f"CREATE TABLE items (id int PRIMARY KEY, kind int, v vector({WIDTH}))")
    fill(vector_db, "items", lambda number, vector: (number, number % 2, vector))
    return vector_db


def index_every_distance(db):
    for name in OPERATORS:
        db.execute(f"CREATE INDEX ON items USING metric (v vector_{name}_ops)")


def check(db, search, create_index):
    """`search` returns a list of results, one for each query, and closes its connections."""
    expected = search()
    assert all(expected)
    create_index()
    assert search() == expected
    scans = """SELECT sum(pg_stat_get_numscans(c.oid)) FROM pg_class c
               JOIN pg_am am ON am.oid = relam WHERE amname = 'metric'"""
    wait_until(lambda: db.value(scans) >= len(expected), "every query has used the index", 15)


def url(db):
    place = {"host": db.info.host, "port": str(db.info.port)}
    return sqlalchemy.URL.create(
        "postgresql+psycopg", db.info.user, database=db.info.dbname, query=place
    )


def test_psycopg_with_pgvector(items):
    from pgvector.psycopg import register_vector

    statements = [
        *(
            f"SELECT id, v {op} %(q)s AS d FROM items ORDER BY d LIMIT 5"
            for op in OPERATORS.values()
        ),
        "SELECT id FROM items WHERE v <-> %(q)s < %(r)s ORDER BY id",
        "SELECT id, 1 - (v <=> %(q)s) AS score FROM items ORDER BY score DESC LIMIT %(k)s",
        "SELECT id FROM items ORDER BY v <-> (SELECT v FROM items WHERE id = 1) LIMIT 5",
    ]

    def search():
        with psycopg.connect(items.info.dsn) as connection:
            register_vector(connection)
            values = {"q": QUERY, "r": RADIUS, "k": 7}
            # The twelfth run is past both the driver's switch to preparing and the server's to a
            # generic plan.
            return [connection.execute(sql, values).fetchall() for sql in statements * 12]

    check(items, search, lambda: index_every_distance(items))


def test_psycopg_with_lists(db):
    db.execute("CREATE TABLE items (id int, v real[])")
    fill(db, "items", lambda number, vector: (number, "{" + vector[1:-1] + "}"))

    def search():
        with psycopg.connect(db.info.dsn) as connection:
            nearest = "SELECT id, v <-> %s AS d FROM items ORDER BY d LIMIT 5"
            (stored,) = connection.execute("SELECT v FROM items WHERE id = 9").fetchone()
            subspace = "SELECT id FROM items ORDER BY v <-> metric_subspace(%s, %s) LIMIT 5"
            found = [
                connection.execute(nearest, [stored]).fetchall(),
                connection.execute(nearest, [[1] * WIDTH]).fetchall(),
                connection.execute(subspace, [QUERY.tolist(), [1, 5, 9]]).fetchall(),
            ]
            assert found[0][0] == (9, 0)
            return found

    check(
        db, search, lambda: db.execute("CREATE INDEX ON items USING metric (v beyond_subspace_ops)")
    )


def test_sqlalchemy(items):
    from pgvector.sqlalchemy import Vector

    class Base(orm.DeclarativeBase):
        pass

    class Item(Base):
        __tablename__ = "items"
        id = orm.mapped_column(sqlalchemy.Integer, primary_key=True)
        kind = orm.mapped_column(sqlalchemy.Integer)
        v = orm.mapped_column(Vector(WIDTH))

    engine = sqlalchemy.create_engine(url(items), poolclass=sqlalchemy.NullPool)
    ids = sqlalchemy.select(Item.id)
    cosine = Item.v.cosine_distance(QUERY).label("distance")
    statements = [
        ids.order_by(Item.v.l2_distance(QUERY)).limit(5),
        ids.order_by(Item.v.max_inner_product(QUERY)).limit(5),
        ids.order_by(Item.v.l1_distance(QUERY)).limit(5).offset(10),
        ids.add_columns(cosine).where(Item.kind == 1).order_by(cosine).limit(5),
        ids.where(Item.v.l2_distance(QUERY) < RADIUS).order_by(Item.id),
    ]

    def search():
        with orm.Session(engine) as session:
            return [session.execute(statement).all() for statement in statements]

    def create_indexes():
        for name in OPERATORS:
            options = {"postgresql_using": "metric", "postgresql_ops": {"v": f"vector_{name}_ops"}}
            sqlalchemy.Index(f"items_{name}", Item.v, **options).create(engine)

    check(items, search, create_indexes)


def test_django(items):
    import django
    from django.conf import settings

    info = items.info
    place = {"NAME": info.dbname, "USER": info.user, "HOST": info.host, "PORT": info.port}
    settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **place}})
    django.setup()

    from django.contrib.postgres.indexes import PostgresIndex
    from django.db import connection, models
    from pgvector.django import CosineDistance, L1Distance, L2Distance, MaxInnerProduct, VectorField

    class MetricIndex(PostgresIndex):
        suffix = "metric"

    class Item(models.Model):
        kind = models.IntegerField()
        v = VectorField(dimensions=WIDTH)

        class Meta:
            app_label = "shop"
            db_table = "items"

    def search():
        rows = Item.objects.values_list("id")
        found = [
            rows.order_by(L2Distance("v", QUERY))[:5],
            rows.order_by(MaxInnerProduct("v", QUERY))[:5],
            rows.order_by(L1Distance("v", QUERY))[10:15],
            rows.filter(kind=1).annotate(d=CosineDistance("v", QUERY)).order_by("d")[:5],
            rows.alias(d=L2Distance("v", QUERY)).filter(d__lt=RADIUS).order_by("id"),
        ]
        found = [list(query_set) for query_set in found]
        connection.close()
        return found

    def create_indexes():
        with connection.schema_editor() as editor:
            for name in OPERATORS:
                classes = [f"vector_{name}_ops"]
                editor.add_index(Item, MetricIndex(name=name, fields=["v"], opclasses=classes))

    check(items, search, create_indexes)


def table_of_embeddings():
    """Stands for a model: the text "7" has the vector of row 7, and any query has QUERY."""
    from langchain_core.embeddings import Embeddings

    class Table(Embeddings):
        def embed_documents(self, texts):
            return [VECTORS[int(text)].tolist() for text in texts]

        def embed_query(self, text):
            return QUERY.tolist()

    return Table()


def test_langchain_pgvector(vector_db):
    from langchain_postgres import PGVector

    engine = sqlalchemy.create_engine(url(vector_db), poolclass=sqlalchemy.NullPool)
    store = PGVector(table_of_embeddings(), connection=engine, collection_name="documents")
    store.add_texts([str(n) for n in range(ROWS)], metadatas=[{"kind": n % 2} for n in range(ROWS)])
    # Without these the planner expects the filter to keep 30 rows, and sorts them.
    vector_db.execute("CREATE STATISTICS kinds ON (cmetadata->>'kind') FROM langchain_pg_embedding")
    vector_db.execute("ANALYZE")

    def search():
        return [
            store.similarity_search_with_score("query", k=4),
            store.similarity_search("query", k=4, filter={"kind": {"$in": [1]}}),
            store.max_marginal_relevance_search("query", k=4),
        ]

    index = "CREATE INDEX ON langchain_pg_embedding USING metric (embedding vector_cosine_ops)"
    check(vector_db, search, lambda: vector_db.execute(index))


def test_langchain_pgvectorstore(vector_db):
    from langchain_postgres import PGEngine, PGVectorStore

    engine = PGEngine.from_connection_string(url(vector_db), poolclass=sqlalchemy.NullPool)
    engine.init_vectorstore_table("documents", WIDTH)
    fill(
        vector_db,
        "documents (langchain_id, content, embedding)",
        lambda number, vector: (f"{number:032x}", number, vector),
    )
    store = PGVectorStore.create_sync(engine, table_of_embeddings(), "documents")

    def search():
        return [
            store.similarity_search_with_score("query", k=4),
            asyncio.run(store.amax_marginal_relevance_search("query", k=4)),
        ]

    index = "CREATE INDEX ON documents USING metric (embedding vector_cosine_ops)"
    check(vector_db, search, lambda: vector_db.execute(index))
