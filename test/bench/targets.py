"""What each figure should reach. Sets are matched by name, and works by shell pattern."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

EMBEDDINGS = "lsa minilm mpnet"
WITH_HNSW = f"sift fashion {EMBEDDINGS}"
OTHER_DISTANCES = " ".join(
    f"fashion_{name}"
    for name in ("cosine", "ip", "l1", "linf", "intersection", "subspace", "weighted")
)

# Sets, work, peer, and our least lead over that peer. The first match counts.
LEADS = (
    ("sift fashion", "top 10", "pgvector scan", 120),
    (EMBEDDINGS, "top 10", "pgvector scan", 30),
    ("gauss", "top 10", "pgvector scan", 8),
    ("sift lsa minilm", "top 10", "FAISS Panorama", 2),
    ("fashion", "top 10", "FAISS Panorama", 1.3),
    ("sift fashion lsa", "top 10", "HNSW", 1.5),
    ("sift lsa minilm", "top 10 at recall 0.99", "HNSW", 3),
    (f"{WITH_HNSW} gauss clustered aloi", "range of 10 rows", "our top 10", 1),
    (OTHER_DISTANCES, "top 10", "sequential scan", 20),
    ("words", "within 1", "fuzzystrmatch", 200),
    ("words", "within 2", "fuzzystrmatch", 150),
    ("words", "top 10", "fuzzystrmatch", 200),
    ("dna", "top 10", "RapidFuzz", 100),
    ("hashes", "within 4", "bit_count scan", 75),
    ("hashes", "top 10", "bit_count scan", 75),
    ("sets", "top 10", "SQL over GIN", 200),
    ("sentences noise", "*", "sequential scan", 1),
    (WITH_HNSW, "build", "HNSW", 8),
    (WITH_HNSW, "size", "HNSW", 1 / 1.1),
    ("words", "build", "pg_trgm GiST", 1),
    ("words", "size", "pg_trgm GiST", 1),
    ("fashion lsa", "inserts", "HNSW", 10),
    ("fashion lsa", "vacuum *", "HNSW", 20),
    ("*", "filled from empty: [trw]*", "fresh build", 1 / 1.5),
    ("sift", "top 10 of one tenant *", "btree and sort", 3),
    ("sift_10m polish_4m", "top 10, little memory", "a tenth of the rows", 1 / 10),
)


@dataclass(frozen=True)
class Ratio:
    """In the sweep of filters: the most that any cell's time may be, over its peer's."""

    name: str
    peer: str
    most: float
    allowance_ms: float = 0  # taken off our time first

    @property
    def work(self) -> str:
        return f"{self.name}, worst cell"

    @property
    def unit(self) -> str:
        return self.peer + (f", after {self.allowance_ms} ms" if self.allowance_ms else "")


FILTERED_RECALL = 0.95
TOP_10 = "a plain top 10"
NO_SLOWER = Ratio("any query", "no metric index", 1.5, allowance_ms=0.1)
BROAD = Ratio("a tenth or more pass", TOP_10, 3)
BROAD_BUT_FAR = Ratio("a tenth or more pass, but the farthest", TOP_10, 3)
OTHER_SHAPES = Ratio("groups, ranks, joins and pages", TOP_10, 4)
APPROXIMATE = Ratio("approximate beside a filter", "the exact search", 0.5)
DATE_COLUMN = Ratio("unfiltered with a date column", TOP_10, 1.1)
CURSOR = Ratio("a cursor read to its end", "a sort", 1)
RATIOS = (NO_SLOWER, BROAD, BROAD_BUT_FAR, OTHER_SHAPES, APPROXIMATE, DATE_COLUMN, CURSOR)

# Sets, work, and the worst that our own figure may be.
BOUNDS = (
    ("cities", "top 10, distance calls", 300),
    ("words_user", "within 1, distance calls", 0.2),
    ("words_user", "within 2, distance calls", 1),
    ("cities words_user", "build, distance calls", 100),
    ("aloi", "exact values read, default", 7.7 / 2),
    ("clustered", "exact values read, default", 1.4 / 2),
    ("*", "recall 0.9, *", 0.9),
    ("*", "recall 0.95, *", 0.95),
    ("*", "recall 0.99, *", 0.99),
    ("*", "plan chosen, *", 2),
    ("*", "range estimates *", 90),
    ("*", "*slowest insert", 2_000),
    *(("*", ratio.work, ratio.most) for ratio in RATIOS),
)


def matches(label: str, work: str, sets: str, pattern: str) -> bool:
    return (sets == "*" or label in sets.split()) and fnmatchcase(work, pattern)


def lead(label: str, work: str, peer: str) -> float | None:
    found = (x for sets, w, p, x in LEADS if p == peer and matches(label, work, sets, w))
    return next(found, None)


def bound(label: str, work: str) -> float | None:
    return next((x for sets, w, x in BOUNDS if matches(label, work, sets, w)), None)
