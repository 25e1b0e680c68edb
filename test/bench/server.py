"""A private server whose data outlives a run, and a thin client of it."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg import pq

SCRIPT = Path(__file__).parents[2] / "scripts/server"
SETTINGS = {
    "shared_buffers": "4GB",
    "effective_cache_size": "12GB",
    "maintenance_work_mem": "2GB",
    "work_mem": "64MB",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "autovacuum": "off",
    "checkpoint_timeout": "1d",
    "max_wal_size": "4GB",
}


@dataclass(frozen=True)
class Server:
    folder: Path

    def control(self, command: str) -> None:
        subprocess.run([SCRIPT, command, self.folder], check=True, stdout=subprocess.DEVNULL)

    def restart(self, **changes: str) -> None:
        self.control("start")
        address = f"host='{self.folder}' hostaddr='' port=5432 user=postgres".encode()
        # After a crash it refuses connections until it has recovered.
        while pq.PGconn.ping(address) == pq.Ping.REJECT:
            time.sleep(0.1)
        with self.connect() as client:
            for name, value in (SETTINGS | changes).items():
                client.run(f"ALTER SYSTEM SET {name} = '{value}'")
        self.control("pause")
        self.control("start")

    def connect(self, *setup: str) -> "Client":
        client = Client.connect(
            host=str(self.folder),
            hostaddr="",
            port=5432,
            user="postgres",
            dbname="postgres",
            autocommit=True,
            prepare_threshold=None,
        )
        for sql in setup:
            client.run(sql)
        return client


class Client(psycopg.Connection[tuple[Any, ...]]):
    def run(self, sql: str) -> float:
        """Returns the seconds that it took."""
        start = time.perf_counter()
        self.execute(sql)
        return time.perf_counter() - start

    def value(self, sql: str) -> Any:
        return self.execute(sql).fetchall()[0][0]

    def flush_statistics(self) -> None:
        self.run("SELECT pg_stat_force_next_flush()")

    def statistic(self, call: str) -> int:
        self.flush_statistics()
        return int(self.value(f"SELECT {call}") or 0)

    def exists(self, relation: str) -> bool:
        return bool(self.value(f"SELECT to_regclass('{relation}')"))

    @contextmanager
    def setting(self, name: str, value: object) -> Iterator[None]:
        self.run(f"SET {name} = {value}")
        try:
            yield
        finally:
            if not self.closed:
                self.run(f"RESET {name}")


class Statement:
    """A prepared statement with binary parameters and results, timed around one libpq call."""

    def __init__(self, client: Client, sql: str) -> None:
        self.connection = client.pgconn
        client.run("DEALLOCATE ALL")
        succeeded(self.connection.prepare(b"timed", sql.encode()))

    def __call__(self, parameters: Sequence[bytes]) -> tuple[float, pq.abc.PGresult]:
        execute, binary = self.connection.exec_prepared, [1] * len(parameters)
        start = time.perf_counter()
        result = execute(b"timed", parameters, binary, 1)
        return time.perf_counter() - start, succeeded(result)


def succeeded(result: pq.abc.PGresult) -> pq.abc.PGresult:
    if result.status not in (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK):
        raise psycopg.DatabaseError(result.get_error_message())
    return result


def integers(result: pq.abc.PGresult, column: int = 0) -> list[int]:
    return [int.from_bytes(result.get_value(i, column) or b"") for i in range(result.ntuples)]
