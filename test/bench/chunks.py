"""An application's table: a set's values as the chunks of documents, with columns to filter on."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
from distances import Values
from psycopg import errors
from server import Client, Statement
from table import Table
from turns import Parameters

SHARES = (0, 0.0001, 0.001, 0.01, 0.03, 0.1, 0.3, 1)
QUERIES = 50
CHUNKS_A_DOCUMENT = 10
OTHER_TENANTS = 50
REWRITE_EVERY = 20  # one row in so many is written again after the indexes are built
FIRST_DAY = datetime(2020, 1, 1)

# The metric indexes, each with its filter column.
INDEXES = {"plain": "", "tenant": "tenant, ", "date": "created, ", "labels": "labels, "}
OTHER_INDEXES = (
    *(f"btree ({column})" for column in ("document", "tenant", "created", "place")),
    "gin (meta jsonb_path_ops)",
    "gin (labels)",
)
REFUSALS = (errors.UndefinedObject, errors.FeatureNotSupported, errors.DatatypeMismatch)


@dataclass(frozen=True)
class Filter:
    kind: str
    sql: str  # follows `FROM chunks t`
    parameters: Parameters
    passing: Values  # by id
    index: str = "plain"
    correlated: bool = False  # with the distance from query 0, which is then the only query


class Chunks:
    """Tenant n has the nth of SHARES of the documents. Other small tenants have the rest.

    The columns `price` and `place` number the rows, at random and by distance from query 0.
    `created` grows with the id. `meta` and `labels` repeat the tenant.
    """

    def __init__(self, source: Table) -> None:
        self.source, self.client, self.rows = source, source.client, source.rows
        self.name = f"{source.name}_chunks"
        rng = np.random.default_rng(0)
        self.ids = np.arange(self.rows)
        self.price = rng.permutation(self.rows)
        self.document = rng.permutation(self.rows) // CHUNKS_A_DOCUMENT
        documents = self.document.max() + 1
        sizes = np.ceil(np.array(SHARES[:-1]) * documents).astype(int)
        others = len(SHARES) + np.arange(documents - sizes.sum()) % OTHER_TENANTS
        owners = rng.permutation(np.hstack([np.repeat(np.arange(len(sizes)), sizes), others]))
        self.tenant = owners[self.document]

    @cached_property
    def distances(self) -> Values:
        """From each query to each row."""
        truth = self.source.truth
        return truth.distance.pairwise(truth.queries[:QUERIES], truth.rows).astype(float)

    @cached_property
    def place(self) -> Values:
        return np.argsort(np.argsort(self.distances[0], kind="stable"))

    def load(self) -> None:
        client, name = self.client, self.name
        if client.exists(name):
            return
        print(f"  loading {name}", flush=True)
        with client.transaction():
            client.run("""CREATE TEMP TABLE drawn (id int, document int, tenant int, price int,
                                                   place int) ON COMMIT DROP""")
            columns = self.ids, self.document, self.tenant, self.price, self.place
            with client.cursor().copy("COPY drawn FROM STDIN") as copy:
                for row in np.column_stack(columns).tolist():
                    copy.write_row(row)
            client.run(f"""
                CREATE TABLE {name} AS
                  SELECT d.*, '{FIRST_DAY}'::timestamp + id * interval '1 minute' AS created,
                         jsonb_build_object('user', 'u' || d.tenant, 'lang', 'en', 'site', 'main')
                           AS meta,
                         ARRAY['u' || d.tenant, 'public'] AS labels, v
                  FROM drawn d JOIN {self.source.name} USING (id) ORDER BY id;
                ALTER TABLE {name} ADD PRIMARY KEY (id);
                CREATE TABLE {name}_documents (id int PRIMARY KEY, tenant int);
                INSERT INTO {name}_documents SELECT DISTINCT document, tenant FROM drawn ORDER BY 1;
                CREATE INDEX ON {name}_documents (tenant);
                CREATE TABLE {name}_queries (id int PRIMARY KEY, v {self.source.spec.column.type})
                """)
            for definition in OTHER_INDEXES:
                client.run(f"CREATE INDEX ON {name} USING {definition}")
            for number, query in enumerate(self.source.queries[:QUERIES]):
                Statement(client, f"INSERT INTO {name}_queries VALUES ({number}, $1)")(query)
        client.run(f"VACUUM ANALYZE {name}, {name}_documents, {name}_queries")

    def index_name(self, index: str) -> str:
        return f"{self.name}_{index}"

    def build(self, indexes: Iterable[str]) -> dict[str, str]:
        """Builds these metric indexes and then writes. Returns the reason for each one refused."""
        client, name, refused = self.client, self.name, {}
        client.run(f"VACUUM (INDEX_CLEANUP on) {name}")
        for index in indexes:
            try:
                client.run(
                    f"CREATE INDEX IF NOT EXISTS {self.index_name(index)} ON {name} USING metric "
                    f"({INDEXES[index]}v {self.source.spec.opclass}) {self.source.options.clause}"
                )
            except REFUSALS as error:
                refused[index] = error.diag.message_primary or ""
        # The same rows go back in, so the answers stay and the table can be used again.
        client.run(f"""
            WITH old AS (DELETE FROM {name} WHERE id % {REWRITE_EVERY} = 0 RETURNING *)
            INSERT INTO {name} TABLE old""")
        # GIN's pending list would slow the plans that have no metric index.
        client.run(f"""
            SELECT pg_prewarm(oid), CASE WHEN relam = (SELECT oid FROM pg_am WHERE amname = 'gin')
                                         THEN gin_clean_pending_list(oid) END
            FROM pg_class WHERE starts_with(relname, '{name}')""")
        client.run(f"SELECT count(price) FROM {name}")  # sets the hint bits
        return refused

    @contextmanager
    def connections(self, indexes: Iterable[str]) -> Iterator[dict[str | None, Client]]:
        """One that sees no metric index, and one for each index that sees only that one.

        The planner ignores invalid indexes. So all are marked invalid, and each connection marks
        its own valid in a transaction that never commits. No plan is invalidated between turns.
        """
        self.client.run(f"""
            UPDATE pg_index SET indisvalid = false FROM pg_class c, pg_am am
            WHERE indrelid = '{self.name}'::regclass
              AND c.oid = indexrelid AND am.oid = relam AND amname = 'metric'""")
        with ExitStack() as stack:
            clients = {}
            for name in (None, *map(self.index_name, indexes)):
                clients[name] = client = self.source.server.connect("BEGIN")
                stack.callback(client.close)
                if name:
                    client.run(f"""UPDATE pg_index SET indisvalid = true, indcheckxmin = false
                                   WHERE indexrelid = '{name}'::regclass""")
            yield clients

    def filters(self, share: float) -> Iterator[Filter]:
        """One of each kind, which that share of the rows pass."""
        tenant, count = SHARES.index(share), round(share * self.rows)
        documents = f"{self.name}_documents"
        if share < 1:
            owned, is_tenant = self.tenant == tenant, "tenant = {tenant}"
            tenants: tuple[object, str] = tenant, "int"
            key, value, label = "user", f"u{tenant}", f"u{tenant}"
        else:
            owned, is_tenant = self.tenant >= 0, "tenant = ANY ({tenant})"
            tenants = "{" + ",".join(map(str, np.unique(self.tenant))) + "}", "int[]"
            key, value, label = "site", "main", "public"
        parameters = {
            "tenant": tenants,
            "value": (value, "text"),
            "lang": ("en", "text"),
            "object": (json.dumps({key: value}), "jsonb"),
            "labels": (f"{{{label}}}", "text[]"),
            "count": (count, "int"),
            "rest": (self.rows - count, "int"),
            "since": (FIRST_DAY + timedelta(minutes=self.rows - count), "timestamp"),
            "until": (FIRST_DAY + timedelta(minutes=self.rows), "timestamp"),
        }

        def where(kind: str, condition: str, passing: Values = owned, join: str = "") -> Filter:
            return Filter(kind, f"{join} WHERE {condition}", parameters, passing)

        one_key = f"meta->>'{key}' = {{value}}"
        yield where("B-tree column", is_tenant)
        yield where("unindexed column", "price < {count}", self.price < count)
        yield where("one jsonb key", one_key)
        yield where("two jsonb keys", one_key + " AND meta->>'lang' = {lang}")
        yield where("jsonb with GIN", "meta @> {object}")
        yield where("join", f"d.{is_tenant}", join=f"JOIN {documents} d ON d.id = t.document")
        yield where("subquery", f"document IN (SELECT id FROM {documents} d WHERE d.{is_tenant})")
        near = where("nearest rows", "place < {count}", self.place < count)
        far = where("farthest rows", "place >= {rest}", self.place >= self.rows - count)
        yield from (replace(each, correlated=True) for each in (near, far))
        latest = self.ids >= self.rows - count
        dates = where("dates in index", "created >= {since} AND created < {until}", latest)
        yield replace(where("tenant in index", is_tenant), index="tenant")
        yield replace(dates, index="date")
        yield replace(where("label in index", "labels @> {labels}"), index="labels")
