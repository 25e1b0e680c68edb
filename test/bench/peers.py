"""What people use today for the same queries, each at its best setting."""

import time
from collections.abc import Callable, Iterator

import faiss
import numpy as np
from distances import COSINE, Values
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from results import Figure
from table import Index, Table
from timing import ALL, FEW, SOME, Timing, Work, measure, top

HNSW = "HNSW"
WANTED_RECALL = 0.99
EF_SEARCH = (10, 20, 40, 80, 160, 320, 640, 1000)
INDEXES = {
    "hnsw": {HNSW: "hnsw (v {opclass})"},
    "pg_trgm": {"pg_trgm GIN": "gin (v gin_trgm_ops)", "pg_trgm GiST": "gist (v gist_trgm_ops)"},
    "gin": {"GIN": "gin (v)"},
}

Figures = Iterator[tuple[str, Figure]]


def indexes(table: Table, *, rebuild: bool = False) -> dict[str, Index]:
    return {
        name: table.index(
            name.lower().replace(" ", "_"),
            definition.format(opclass=table.spec.opclass),
            rebuild=rebuild,
        )
        for peer in table.peers
        for name, definition in INDEXES.get(peer, {}).items()
    }


def exact(work: Work, distance: str = "") -> Figure:
    timing = work.time(work.sql(distance), FEW)
    work.check(timing)
    return timing.figure()


def scan(work: Work) -> Figures:
    yield "sequential scan", exact(work)


def pgvector(work: Work) -> Figures:
    yield "pgvector scan", exact(work)


def bit_count(work: Work) -> Figures:
    yield "bit_count scan", exact(work, "bit_count((v # $1::bigint)::bit(64))")


def fuzzystrmatch(work: Work) -> Figures:
    yield "fuzzystrmatch", exact(work, levenshtein(work))


def levenshtein(work: Work) -> str:
    return "levenshtein(v, $1)" if work.k else f"levenshtein_less_equal(v, $1, {work.radii[0]})"


def pg_trgm(work: Work) -> Figures:
    if work.k:
        name, sql = "pg_trgm GiST", work.sql("v <-> $1::text")
    else:
        name, sql = "pg_trgm GIN", work.sql(levenshtein(work), where="v % $1::text")
    yield name, inexact(work, sql, indexes(work.table)[name])


def gin(work: Work) -> Figures:
    shared = "(SELECT count(*) FROM unnest(v) word WHERE word = ANY ($1))"
    jaccard = (
        "(SELECT 1 - n::float8 / (cardinality(v) + cardinality($1) - n) "
        f"FROM {shared} AS shared (n))"
    )
    if work.k:
        sql = work.sql(jaccard, where="v && $1::text[]")
        yield "SQL over GIN", inexact(work, sql, indexes(work.table)["GIN"])


def inexact(work: Work, sql: str, index: Index) -> Figure:
    with work.table.client.setting("enable_seqscan", "off"):
        timing = work.time(sql, SOME, index)
    return timing.figure(work.recall(timing))


def time_hnsw(table: Table, ef_search: int) -> Figure:
    work, client = top(table, 10), table.client
    with client.setting("hnsw.ef_search", ef_search), client.setting("enable_seqscan", "off"):
        timing = work.time(work.sql(), ALL, indexes(table)[HNSW])
    return timing.figure(work.recall(timing), f"ef_search {ef_search}")


def hnsw_curve(table: Table) -> Iterator[tuple[int, Figure]]:
    """Widens the search until it reaches the wanted recall."""
    for ef_search in EF_SEARCH:
        figure = time_hnsw(table, ef_search)
        yield ef_search, figure
        if (figure.recall or 0) >= WANTED_RECALL:
            return


def best_ef_search(table: Table) -> int:
    """The smallest that reaches the wanted recall, to within 5%. It is kept with the index."""
    index = indexes(table)[HNSW]
    if "ef_search" not in index.notes():
        high, figure = list(hnsw_curve(table))[-1]
        low = EF_SEARCH[max(EF_SEARCH.index(high) - 1, 0)]
        while (figure.recall or 0) >= WANTED_RECALL and high - low > max(1, high // 20):
            middle = (low + high) // 2
            reached = (time_hnsw(table, middle).recall or 0) >= WANTED_RECALL
            low, high = (low, middle) if reached else (middle, high)
        index.note(ef_search=high)
    return int(index.notes()["ef_search"])


def hnsw(work: Work) -> Figures:
    if work.k == 10:
        yield HNSW, time_hnsw(work.table, best_ef_search(work.table))


def in_memory(fewest: int, search: Callable[[int], Values]) -> Timing:
    def timed(query: int) -> tuple[float, list[int]]:
        start = time.perf_counter()
        ids = search(query)
        return time.perf_counter() - start, ids.tolist()

    return measure(timed, fewest)


def panorama(work: Work, levels: int) -> Figure:
    rows, queries = np.array(work.table.truth.rows), np.array(work.table.truth.queries)
    if work.table.spec.distance is COSINE:
        faiss.normalize_L2(rows)
        faiss.normalize_L2(queries)
    dimensions = rows.shape[1]
    index = faiss.index_factory(dimensions, f"PCA{dimensions},FlatL2Panorama{levels}")
    index.train(rows[:100_000])
    index.add(rows)
    faiss.omp_set_num_threads(1)
    timing = in_memory(ALL, lambda query: index.search(queries[query : query + 1], work.k)[1][0])
    return timing.figure(work.recall(timing), f"{levels} levels")


def faiss_panorama(work: Work) -> Figures:
    if work.k == 10:
        yield "FAISS Panorama", min((panorama(work, n) for n in (8, 16)), key=lambda f: f.value)


def rapidfuzz(work: Work) -> Figures:
    truth = work.table.truth
    matcher = process.Matcher(truth.rows.tolist(), Levenshtein.distance)

    def search(query: int) -> Values:
        one = [truth.queries[query]]
        if work.k:
            return np.asarray(matcher.topk(one, work.k).indices[0])
        return np.asarray(matcher.within(one, score_cutoff=work.radii[query]).indices)

    timing = in_memory(ALL if work.k else SOME, search)
    work.check(timing)
    yield "RapidFuzz", timing.figure()


SCANS = {peer.__name__: peer for peer in (scan, pgvector, bit_count, fuzzystrmatch)}
PEERS = SCANS | {peer.__name__: peer for peer in (pg_trgm, gin, hnsw, rapidfuzz)}
PEERS["faiss"] = faiss_panorama


def time_peers(work: Work, *, scans_only: bool = False) -> dict[str, Figure]:
    chosen = (peer for peer in work.table.peers if peer in SCANS or not scans_only)
    return dict(found for peer in chosen for found in PEERS[peer](work))
