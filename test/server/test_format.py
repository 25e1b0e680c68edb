"""Index files that an earlier build wrote still open, pass their checks and give right answers.

If this fails, the bytes on disk or their meaning have changed. Undo that or, if the format has been
released, raise its version. Then update docs/format.md and rewrite the samples, on a PostgreSQL
that has pgvector. The samples of a released format are never rewritten.

    METRICDB_REWRITE_SAMPLES=1 make server-tests TESTS=format
"""

import json
import os
import zipfile
from pathlib import Path

import pytest
from classes import CASES, available_cases
from cluster import PAGE
from table import Table

VERSION = 2
SAMPLES = Path(__file__).with_name(f"format_{VERSION}_samples.zip")

# Its axes alone would outweigh all the other samples.
TOO_LARGE = {"l2_wide"}
# Enough to train on; and for two cases, enough for several regions.
ROWS = {case.name: 600 for case in CASES} | {"words": 4000, "l2_filtered": 4000}
LATE_ROWS = 20

# A column for each way in which a value becomes a tag.
FILTERS = """
    CREATE TABLE filters AS
    SELECT '1999-12-01'::date + n AS a, (n - 50) / 3.0 AS b, n * interval '1 month -3 hours' AS c,
           ('12:00+' || n % 12)::timetz AS d, md5(n::text) AS e, '10.0.0.0'::inet + n AS f,
           ARRAY[n % 7, nullif(n % 3, 0)] AS g, nullif(n % 4, 0) AS h, n::bigint AS v
    FROM generate_series(1, 100) n;
    CREATE INDEX filters_index ON filters USING metric (a, b, c, d, e, f, g, h, v)"""


def insert(table, values, first, last):
    """Rows repeat a few values, so that the samples compress well."""
    table.db.execute(
        f"""INSERT INTO {table.name} (tenant, v)
            SELECT n %% 3, (%s::text[])[1 + n %% {len(values)}]::{table.case.type}
            FROM generate_series({first}, {last}) n""",
        [values],
    )


def load(db, case, values, rng):
    """The same values always give the same row addresses."""
    table = Table.create(db, case, rng, indexed=False)
    insert(table, values, 1, ROWS[case.name] - LATE_ROWS)
    db.execute(table.index_definition())
    insert(table, values, ROWS[case.name] - LATE_ROWS + 1, ROWS[case.name])
    return table


def load_filters(cluster, db):
    """Returns the index's file."""
    db.execute(FILTERS)
    return cluster.data / db.value("SELECT pg_relation_filepath('filters_index')")


def pages_of(db, file):
    db.execute("CHECKPOINT")
    pages = bytearray(file.read_bytes())
    for start in range(0, len(pages), PAGE):
        pages[start : start + 10] = bytes(10)  # this cluster's WAL position, checksum
    return pages


def store(samples, name, content):
    samples.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_LZMA)


@pytest.fixture(autouse=True)
def rewrite_samples(new_cluster, rng):
    if not os.environ.pop("METRICDB_REWRITE_SAMPLES", None):
        return
    cluster = new_cluster()
    with cluster.connect() as db:
        assert available_cases(db) == CASES, "this PostgreSQL has no pgvector"
        with zipfile.ZipFile(SAMPLES, "w", zipfile.ZIP_LZMA) as samples:
            for case in (case for case in CASES if case.name not in TOO_LARGE):
                values = [case.source.draw(rng, 0) for _ in range(40)]
                values += [*case.source.extremes, None]
                table = load(db, case, values, rng)
                store(samples, f"{case.name}.json", json.dumps(values))
                store(samples, f"{case.name}.index", pages_of(db, table.index_file()))
            store(samples, "filters.index", pages_of(db, load_filters(cluster, db)))


def test_stored_indexes_still_work(new_cluster, rng):
    cluster = new_cluster(ignore_checksum_failure="on")
    tables, files = [], {}
    with cluster.connect() as db, zipfile.ZipFile(SAMPLES) as samples:
        for case in (case for case in available_cases(db) if case.name not in TOO_LARGE):
            table = load(db, case, json.loads(samples.read(f"{case.name}.json")), rng)
            files[table.index_file()] = samples.read(f"{case.name}.index")
            tables.append(table)
        files[load_filters(cluster, db)] = samples.read("filters.index")
    cluster.stop()
    for file, content in files.items():
        file.write_bytes(content)
    cluster.start()

    with cluster.connect() as db:
        db.execute("SELECT metric_index_check('filters_index', heapallindexed => true)")
        for table in (table.through(db) for table in tables):
            version = db.value("SELECT format_version FROM metric_index_info(%s)", table.index)
            assert version == VERSION
            # A file may move to a machine with other instructions.
            for avx512 in ("off", "on"):
                db.execute(f"SET metricdb.avx512 = {avx512}")
                table.verify(2)
            table.change()
            table.vacuum()
            table.verify(1)
