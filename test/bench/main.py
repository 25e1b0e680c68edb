"""Benchmarks metricdb beside its peers. docs/benchmarks.md has the method."""

import argparse
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import filters
import peers
import plans
import pruning
import psycopg
import report
import searches
import writes
from catalog import GROUPS, SETS, Set, without_pgvector
from chunks import Chunks
from data import Library, WrongAnswerError
from page import Page
from results import Result, Results, Row
from server import Client, Server
from table import IndexUnusedError, Options, Table

SOURCE = Path(__file__).resolve().parents[2]


def load(table: Table) -> Iterator[Result]:
    """Times nothing: makes the data, the table and the true answers."""
    if "filters" in table.spec.measures:
        Chunks(table).load()
    else:
        table.truth.radius_holding(0, 1)
    yield from ()


def slow_peers(table: Table) -> Iterator[Result]:
    """Does ahead of time the peers' work that later runs keep."""
    peers.indexes(table, rebuild=table.options.redo_peers)
    if "hnsw" in table.peers:
        peers.best_ef_search(table)
        if "writes" in table.spec.measures:
            writes.hnsw_churn(table)
    yield from ()


MEASURES: dict[str, Callable[[Table], Iterator[Result]]] = {
    "load": load,
    "peers": slow_peers,
    "build": searches.build,
    "top10": searches.top10,
    "limits": searches.limits,
    "range": searches.within,
    "join": searches.join,
    "recall": searches.recall,
    "first": searches.first,
    "clients": searches.clients,
    "avx2": searches.avx2,
    "small": searches.small,
    "estimates": plans.estimates,
    "plans": plans.plans,
    "tenants": plans.tenants,
    "filters": filters.sweep,
    "pruning": pruning.pruning,
    "writes": writes.writes,
    "fill": writes.fill,
    "scale": searches.scale,
    "counters": searches.counters,
}
UNREPORTED = ("load", "peers", "counters")


def parse_arguments() -> argparse.Namespace:
    listing = (f"  {group}: {' '.join(members)}" for group, members in GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="test/bench/run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="groups and their sets:\n{}\n\nmeasurements:\n  {}".format(
            "\n".join(listing), " ".join(MEASURES)
        ),
    )
    add = parser.add_argument
    add("sets", nargs="*", help="sets or groups (default: all but the large ones)")
    add("-m", "--measure", default="", help="measurements, with commas (default: each set's own)")
    add("--skip", default="", help="measurements to leave out, with commas")
    add("--quick", action="store_true", help="our top 10 and ranges alone; records nothing")
    add("--rows", type=int, help="use only the first ROWS rows; records nothing")
    add("--with", dest="index_options", default="", help="options of our index; records nothing")
    add("--cells", default="", help="only the cells of filters that match a regex; records nothing")
    add("--reuse", action="store_true", help="keep our extension and indexes from the last run")
    add("--redo-peers", action="store_true", help="time the peers' builds and writes again")
    add("--report", action="store_true", help="only write the docs from the recorded figures")
    add("--aloi", type=Path, help="ADBench's ALOI file (.npz); without it aloi is left out")
    add("--cluster", default=SOURCE.name, help="name of the server (default: the checkout's)")
    arguments = parser.parse_args()
    names = (
        ",".join(arguments.sets or ["main", "filters", "classes", "untuned"])
        .replace(",", " ")
        .split()
    )
    arguments.sets = [label for name in names for label in GROUPS.get(name, [name])]
    arguments.measure = arguments.measure.replace(",", " ").split()
    arguments.skip = arguments.skip.replace(",", " ").split()
    if unknown := {*arguments.sets} - {*SETS} | {*arguments.measure, *arguments.skip} - {*MEASURES}:
        parser.error(f"no such set or measurement: {', '.join(unknown)} (see --help)")
    if arguments.rows is not None and arguments.rows < 1_000:
        parser.error("--rows must be at least 1000")
    try:
        re.compile(arguments.cells)
    except re.error as error:
        parser.error(f"--cells is no regular expression: {error}")
    return arguments


def chosen_measures(spec: Set, arguments: argparse.Namespace) -> list[str]:
    usual = ["top10", "range"] if arguments.quick else spec.measures.split()
    wanted = arguments.measure or usual
    return [name for name in MEASURES if name in wanted and name not in arguments.skip]


def install(client: Client, *, reuse: bool) -> None:
    """Our indexes go with the extension, so none is left from another build of the library."""
    client.run("SET client_min_messages = warning")
    if not reuse:
        client.run("DROP EXTENSION IF EXISTS metricdb CASCADE")
    for name in ("pg_prewarm", "fuzzystrmatch", "pg_trgm", "metricdb"):
        client.run(f"CREATE EXTENSION IF NOT EXISTS {name}")
    if has_pgvector(client):
        client.run("CREATE EXTENSION IF NOT EXISTS metricdb_vector CASCADE")


def has_pgvector(client: Client) -> bool:
    return bool(client.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'"))


def run_measure(table: Table, name: str) -> list[Result]:
    found = []
    table.load()
    table.prewarm()
    for result in MEASURES[name](table):
        found.append(result)
        if isinstance(result, Row):
            print(f"  {result.work}: {result.ours}", flush=True)
            for line in report.comparisons(table.label, result):
                print(f"      {line}", flush=True)
    return found


def run_sets(
    arguments: argparse.Namespace, library: Library, server: Server, results: Results | None
) -> list[str]:
    """Returns what failed. One failure does not cost the rest of a long run."""
    options = Options(
        not arguments.quick, arguments.redo_peers, arguments.index_options, arguments.cells
    )
    with server.connect() as client:
        install(client, reuse=arguments.reuse)
        machine, pgvector = report.describe_machine(client), has_pgvector(client)
    failures = []
    for number, label in enumerate(arguments.sets, 1):
        spec = replace(SETS[label], rows=arguments.rows or SETS[label].rows)
        spec = spec if pgvector else without_pgvector(spec)
        if spec.data == "aloi" and not (library.aloi or library.has("aloi")):
            print("leaving out aloi, which needs --aloi FILE")
            continue
        for name in chosen_measures(spec, arguments):
            print(f"[{number}/{len(arguments.sets)}] {label}: {name}", flush=True)
            start = time.perf_counter()
            try:
                with server.connect() as client:
                    found = run_measure(Table(label, spec, library, server, client, options), name)
            except (psycopg.Error, WrongAnswerError, IndexUnusedError) as error:
                print(f"  FAILED: {error}", flush=True)
                failures.append(f"{label}: {name}")
                found = []
                server.restart()
            if results and name not in UNREPORTED:
                stamped = [replace(r, machine=machine) if isinstance(r, Row) else r for r in found]
                results.put(label, name, stamped)
            print(f"  ({time.perf_counter() - start:.0f} s)")
    return failures


def main() -> None:
    arguments = parse_arguments()
    work = Path(os.environ["METRICDB_CACHE"])
    library = Library(work / "data", arguments.aloi)
    library.folder.mkdir(exist_ok=True)
    other_server = os.environ.get("METRICDB_OTHER_SERVER", "")
    cluster = "-".join(filter(None, [arguments.cluster, other_server]))
    results = Results(work / f"results-{cluster}.json")
    recorded = not (arguments.quick or arguments.rows or arguments.index_options or arguments.cells)
    failures = []
    if not arguments.report:
        server = Server(work / f"cluster-{cluster}")
        try:
            server.restart()
            failures = run_sets(arguments, library, server, results if recorded else None)
        finally:
            server.control("pause")
    if recorded and results.sets:
        report.write(results, work / f"report-{cluster}.md")
        if not other_server:
            Page(SOURCE / "docs/benchmarks.md", results).refresh()
    if failures:
        sys.exit(f"failed: {'; '.join(failures)}")


if __name__ == "__main__":
    main()
