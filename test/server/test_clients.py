"""Real drivers and ORMs, with their usual calls, before and after CREATE INDEX.

No planner setting is changed, so these also show that the index is chosen unaided.
"""

import numpy as np
import psycopg
import pytest
import sqlalchemy
from clients import QUERY, VECTORS, WIDTH, fill, index_scans, url
from cluster import wait_until
from sqlalchemy import orm

OPERATORS = {"l2": "<->", "cosine": "<=>", "ip": "<#>", "l1": "<+>"}
RADIUS = float(np.sort(np.linalg.norm(VECTORS - QUERY, axis=1))[15])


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
    wait_until(lambda: index_scans(db) >= len(expected), "every query has used the index", 15)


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
