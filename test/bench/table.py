"""A set's rows in the server, with our index and the peers' side by side."""

import json
import struct
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from catalog import Set
from columns import counted
from data import Library, Truth
from results import Figure, today
from server import Client, Server
from tqdm import tqdm

TENANTS = 1_000


class IndexUnusedError(Exception):
    pass


@dataclass(frozen=True)
class Options:
    peers: bool = True
    redo_peers: bool = False
    index_options: str = ""
    cells: str = ""  # a regular expression that picks cells of the sweep of filters

    @property
    def clause(self) -> str:
        return self.index_options and f"WITH ({self.index_options})"


@dataclass
class Table:
    """Has the columns id, tenant and v. Sets with the same values and type share one table."""

    label: str
    spec: Set
    library: Library
    server: Server
    client: Client
    options: Options
    suffix: str = ""  # names a copy that a measurement may write to

    @cached_property
    def truth(self) -> Truth:
        spec = self.spec
        rows = self.library.read(spec.data, "base")[: spec.rows]
        cache = self.library.folder / f"{spec.data}.{len(rows)}.{spec.distance.name}.npy"
        return Truth(rows, self.library.read(spec.data, "query"), spec.distance, cache)

    @property
    def rows(self) -> int:
        return len(self.truth.rows)

    @property
    def name(self) -> str:
        column = self.spec.column.type.replace("[]", "s")
        return f"{self.spec.data}_{column}_{self.rows}{self.suffix}"

    @property
    def distance(self) -> str:
        return self.spec.distance.between("v", f"$1::{self.spec.column.type}")

    @cached_property
    def queries(self) -> list[list[bytes]]:
        return [[self.spec.column.encode(query)] for query in self.truth.queries]

    @property
    def peers(self) -> list[str]:
        return self.spec.peers.split() if self.options.peers else []

    def head(self, rows: int) -> "Table":
        return replace(self, spec=replace(self.spec, rows=rows))

    def load(self) -> None:
        if self.client.exists(self.name):
            return
        column = self.spec.column
        declared = column.type + (f"({self.truth.rows.shape[1]})" if column.sized else "")
        with self.client.transaction():
            self.client.run(f"CREATE TABLE {self.name} (id int, tenant int, v {declared})")
            command = f"COPY {self.name} FROM STDIN (FORMAT binary, FREEZE)"
            with self.client.cursor().copy(command) as copy:
                copy.write(b"PGCOPY\n\xff\r\n\0" + bytes(8))
                for start in tqdm(range(0, self.rows, 1_000), f"load {self.name}", disable=None):
                    block = enumerate(self.truth.rows[start : start + 1_000], start)
                    copy.write(b"".join(copy_row(i, column.encode(v)) for i, v in block))
                copy.write(b"\xff\xff")
        self.client.run(f"VACUUM ANALYZE {self.name}")

    def copy(self, rows: int) -> "Table":
        """A scratch table that holds the first rows of this one."""
        scratch = replace(self, suffix="_scratch")
        scratch.truth = self.truth
        scratch.drop()
        self.client.run(f"CREATE TABLE {scratch.name} AS TABLE {self.name} WITH NO DATA")
        self.client.run(f"INSERT INTO {scratch.name} SELECT * FROM {self.name} WHERE id < {rows}")
        self.client.run(f"VACUUM ANALYZE {scratch.name}")
        return scratch

    def drop(self) -> None:
        self.client.run(f"DROP TABLE IF EXISTS {self.name}")

    def index(self, kind: str, definition: str, *, rebuild: bool = False) -> "Index":
        """Builds it unless it is there."""
        name = f"{self.name}_{kind}"
        if rebuild:
            self.client.run(f"DROP INDEX IF EXISTS {name}")
        if not self.client.exists(name):
            print(f"  building {name}", flush=True)
            self.expose()
            self.prewarm()
            with self.client.transaction():
                seconds = self.client.run(f"CREATE INDEX {name} ON {self.name} USING {definition}")
                Index(name, self.client).note(seconds=seconds, date=today())
        return Index(name, self.client)

    def ours(self, *, rebuild: bool = False) -> "Index":
        self.define_metric()
        definition = f"metric (v {self.spec.opclass}) {self.options.clause}"
        return self.index(self.spec.opclass, definition, rebuild=rebuild)

    def define_metric(self) -> None:
        definition, opclass = self.spec.distance.definition, self.spec.opclass
        defined = f"SELECT count(*) FROM pg_opclass WHERE opcname = '{opclass}'"
        if definition and not self.client.value(defined):
            self.client.run(f"CREATE OR REPLACE FUNCTION {definition}")
            function = f"'{self.spec.distance.function}'::regproc"
            self.client.run(f"SELECT metric_define('{opclass}', {function})")

    def expose(self, *indexes: "Index", prewarm: bool = True) -> None:
        """Hides every other index from the planner, which ignores those marked invalid."""
        names = ",".join(index.name for index in indexes)
        wanted = f"(indexrelid = ANY ('{{{names}}}'::regclass[]))"
        self.client.run(
            f"UPDATE pg_index SET indisvalid = {wanted} "
            f"WHERE indrelid = '{self.name}'::regclass AND indisvalid <> {wanted}"
        )
        for index in indexes if prewarm else ():
            self.client.run(f"SELECT pg_prewarm('{index.name}')")

    def prewarm(self) -> None:
        self.client.run(
            "SELECT pg_prewarm(part) FROM pg_class, unnest(ARRAY[oid, reltoastrelid]) part "
            f"WHERE oid = '{self.name}'::regclass AND part <> 0"
        )


def copy_row(number: int, value: bytes) -> bytes:
    return struct.pack(">hiiii", 3, 4, number, 4, number % TENANTS) + counted(value)


@dataclass(frozen=True)
class Index:
    name: str
    client: Client

    def scans(self) -> int:
        return self.client.statistic(f"pg_stat_get_numscans('{self.name}'::regclass)")

    def confirm(self, scans_before: int, queries: int) -> None:
        if (scans := self.scans() - scans_before) < queries:
            raise IndexUnusedError(f"{self.name} served {scans} of {queries} queries")

    def notes(self) -> dict[str, Any]:
        """What was measured once and stays true of the index, from its comment."""
        comment = self.client.value(f"SELECT obj_description('{self.name}'::regclass, 'pg_class')")
        return dict(json.loads(comment or "{}"))

    def note(self, **facts: object) -> None:
        self.client.run(f"COMMENT ON INDEX {self.name} IS '{json.dumps(self.notes() | facts)}'")

    def build_time(self) -> Figure:
        notes = self.notes()
        return Figure(notes["seconds"], "s", date=notes["date"])

    def size(self) -> Figure:
        return Figure(self.client.value(f"SELECT pg_relation_size('{self.name}')") / 2**20, "MB")

    def drop(self) -> None:
        self.client.run(f"DROP INDEX {self.name}")
