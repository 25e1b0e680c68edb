"""Retrieval frameworks, with their own tables and filters, and nothing added but the index.

No planner setting is changed and no statistics are declared. Each search must return what a brute
force in NumPy does, and must scan the index.
"""

import asyncio

import numpy as np
import pytest
import sqlalchemy
from clients import QUERY, ROWS, VECTORS, WIDTH, fill, index_scans, url
from cluster import wait_until

K = 4

# The text of a row is its number, and its metadata follow from that.
NUMBERS = np.arange(ROWS)
LANG = np.array(["en", "en", "de", "fr"])[NUMBERS % 4]
YEAR = 2020 + NUMBERS % 5
TAG = np.array(["news", "blog", "wiki"])[NUMBERS % 3]
ALL = NUMBERS >= 0

PRODUCTS = VECTORS.astype(float) @ QUERY
DISTANCES = {
    "cosine": 1 - PRODUCTS / np.linalg.norm(VECTORS, axis=1) / np.linalg.norm(QUERY),
    "ip": -PRODUCTS,
    "l2": np.linalg.norm(VECTORS - QUERY, axis=1),
}


def metadata(number):
    return {"lang": str(LANG[number]), "year": int(YEAR[number]), "tags": [str(TAG[number]), "all"]}


def create_index(db, table, distance="cosine"):
    db.execute(f"CREATE INDEX ON {table} USING metric (embedding vector_{distance}_ops)")
    db.execute(f"ANALYZE {table}")


def nearest(passing=ALL, distance="cosine"):
    order = np.argsort(DISTANCES[distance])
    return [str(number) for number in order[passing[order]][:K]]


def searched(db, search, *arguments, scans=1, **options):
    """What `search` returns, once the index has counted its scans. It must close its connection."""
    wanted = index_scans(db) + scans
    found = search(*arguments, **options)
    wait_until(lambda: index_scans(db) >= wanted, f"{arguments} {options} has used the index", 15)
    return found


def table_of_embeddings():
    """Stands for a model: the text "7" has the vector of row 7, and any query has QUERY."""
    from langchain_core.embeddings import Embeddings

    class Table(Embeddings):
        def embed_documents(self, texts):
            return [VECTORS[int(text)].tolist() for text in texts]

        def embed_query(self, text):
            return QUERY.tolist()

    return Table()


def check_langchain(db, store, filters):
    for condition, passing in [(None, ALL), *filters]:
        found = searched(db, store.similarity_search_with_score, "query", k=K, filter=condition)
        assert [document.page_content for document, _ in found] == nearest(passing), condition
        for document, distance in found:
            expected = DISTANCES["cosine"][int(document.page_content)]
            assert distance == pytest.approx(expected, abs=1e-6)

    # With a weight of 1 for relevance, diversity does not reorder the rows.
    found = searched(db, store.max_marginal_relevance_search, "query", k=K, lambda_mult=1)
    assert [document.page_content for document in found] == nearest()


def test_langchain_pgvector(vector_db):
    from langchain_postgres import PGVector

    engine = sqlalchemy.create_engine(url(vector_db), poolclass=sqlalchemy.NullPool)
    store = PGVector(table_of_embeddings(), connection=engine, collection_name="documents")
    store.add_texts([str(n) for n in range(ROWS)], metadatas=[metadata(n) for n in range(ROWS)])
    create_index(vector_db, "langchain_pg_embedding")
    filters = [
        ({"lang": "en"}, LANG == "en"),
        ({"lang": {"$in": ["de", "fr"]}}, LANG != "en"),
        ({"lang": {"$in": ["en"]}, "year": {"$gte": 2022}}, (LANG == "en") & (YEAR >= 2022)),
    ]
    check_langchain(vector_db, store, filters)


def test_langchain_pgvectorstore(vector_db):
    from langchain_postgres import Column, PGEngine, PGVectorStore

    engine = PGEngine.from_connection_string(url(vector_db), poolclass=sqlalchemy.NullPool)
    engine.init_vectorstore_table("documents", WIDTH, metadata_columns=[Column("year", "int")])
    fill(
        vector_db,
        "documents (langchain_id, content, embedding, year)",
        lambda number, vector: (f"{number:032x}", number, vector, int(YEAR[number])),
    )
    store = PGVectorStore.create_sync(
        engine, table_of_embeddings(), "documents", metadata_columns=["year"]
    )
    create_index(vector_db, "documents")
    check_langchain(vector_db, store, [({"year": {"$gte": 2022}}, YEAR >= 2022)])


def test_llamaindex(vector_db):
    from llama_index.core.schema import TextNode
    from llama_index.core.vector_stores import MetadataFilter, MetadataFilters, VectorStoreQuery
    from llama_index.vector_stores.postgres import PGVectorStore

    store = PGVectorStore.from_params(
        connection_string=url(vector_db, "psycopg2"),
        async_connection_string=url(vector_db, "asyncpg"),
        embed_dim=WIDTH,
        hybrid_search=True,
        create_engine_kwargs={"poolclass": sqlalchemy.NullPool},
    )
    store.add(
        [
            TextNode(id_=str(n), text=str(n), embedding=vector.tolist(), metadata=metadata(n))
            for n, vector in enumerate(VECTORS)
        ]
    )
    create_index(vector_db, "data_llamaindex")

    def where(*conditions, joined_by="and"):
        filters = [MetadataFilter(key=k, operator=op, value=v) for k, op, v in conditions]
        return MetadataFilters(filters=filters, condition=joined_by)

    english, recent = ("lang", "==", "en"), ("year", ">=", 2022)
    for filters, passing in [
        (None, ALL),
        (where(english), LANG == "en"),
        (where(recent), YEAR >= 2022),
        (where(english, recent), (LANG == "en") & (YEAR >= 2022)),
        (where(english, recent, joined_by="or"), (LANG == "en") | (YEAR >= 2022)),
        (where(("lang", "in", ["de", "fr"])), LANG != "en"),
        (where(("lang", "nin", ["de"])), LANG != "de"),
        (where(("lang", "text_match", "e")), LANG != "fr"),
        (where(("tags", "contains", "news")), TAG == "news"),
        (where(("tags", "any", ["news", "wiki"])), TAG != "blog"),
    ]:
        query = VectorStoreQuery(QUERY.tolist(), K, filters=filters)
        assert searched(vector_db, store.query, query).ids == nearest(passing), filters
        found = searched(vector_db, asyncio.run, store.aquery(query))
        assert found.ids == nearest(passing), filters

    # A hybrid search lists the nearest rows, and then those that match the words.
    query = VectorStoreQuery(QUERY.tolist(), K, query_str="77", mode="hybrid")
    assert searched(vector_db, store.query, query).ids == [*nearest(), "77"]


@pytest.mark.parametrize(
    ("function", "distance"),
    [("cosine_similarity", "cosine"), ("inner_product", "ip"), ("l2_distance", "l2")],
)
def test_haystack(vector_db, monkeypatch, function, distance):
    monkeypatch.setenv("HAYSTACK_TELEMETRY_ENABLED", "false")  # read when it is first imported
    from haystack import Document
    from haystack.utils import Secret
    from haystack_integrations.components.retrievers.pgvector import PgvectorEmbeddingRetriever
    from haystack_integrations.document_stores.pgvector import PgvectorDocumentStore

    store = PgvectorDocumentStore(
        connection_string=Secret.from_token(vector_db.info.dsn),
        embedding_dimension=WIDTH,
        vector_function=function,
    )
    store.write_documents(
        [
            Document(id=str(n), content=str(n), embedding=vector.tolist(), meta=metadata(n))
            for n, vector in enumerate(VECTORS)
        ]
    )
    create_index(vector_db, "haystack_documents", distance)
    retriever = PgvectorEmbeddingRetriever(document_store=store, top_k=K)

    def search(filters):
        # The twelfth run is past both the driver's switch to preparing and the server's to a
        # generic plan.
        runs = [retriever.run(QUERY.tolist(), filters)["documents"] for _ in range(12)]
        store.close()
        return [[document.id for document in run] for run in runs]

    def where(key, operator, value):
        return {"field": f"meta.{key}", "operator": operator, "value": value}

    english, recent = where("lang", "==", "en"), where("year", ">=", 2022)
    for filters, passing in [
        (None, ALL),
        (english, LANG == "en"),
        (recent, YEAR >= 2022),
        ({"operator": "AND", "conditions": [english, recent]}, (LANG == "en") & (YEAR >= 2022)),
        ({"operator": "OR", "conditions": [english, recent]}, (LANG == "en") | (YEAR >= 2022)),
        (where("lang", "!=", "de"), LANG != "de"),
        (where("lang", "in", ["de", "fr"]), LANG != "en"),
        (where("tags", "array_contains", ["news"]), TAG == "news"),
    ]:
        runs = searched(vector_db, search, filters, scans=12)
        assert runs == [nearest(passing, distance=distance)] * 12, filters
