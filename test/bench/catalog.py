"""The sets: what is stored, how it is indexed, and what is measured on it."""

from dataclasses import dataclass, replace

import columns as c
import distances as d


@dataclass(frozen=True)
class Set:
    data: str
    column: c.Column
    distance: d.Distance
    opclass: str
    measures: str  # what a run measures unless told otherwise
    peers: str = "scan"
    radii: tuple[int, ...] = ()  # without any, each query gets a radius that holds ten rows
    rows: int | None = None  # only the first so many


def vector(data: str, measures: str, peers: str, distance: d.Distance = d.L2) -> Set:
    return Set(data, c.VECTOR, distance, f"vector_{distance.name}_ops", measures, peers)


def array(data: str, distance: d.Distance, measures: str = "top10", opclass: str = "") -> Set:
    return Set(data, c.REALS, distance, f"beyond_{opclass or distance.name}_ops", measures)


def without_pgvector(spec: Set) -> Set:
    if spec.column not in (c.VECTOR, c.HALFVEC):
        return spec
    return replace(array(spec.data, spec.distance, spec.measures), rows=spec.rows)


def text(data: str, measures: str, peers: str, *radii: int) -> Set:
    return Set(data, c.TEXT, d.LEVENSHTEIN, "text_levenshtein_ops", measures, peers, radii)


SEARCH = "build top10 limits range join recall"
CLIENTS = "first clients avx2"
VECTOR_PEERS = "pgvector faiss hnsw"
WORD_PEERS = "fuzzystrmatch rapidfuzz"

MAIN = {
    "sift": vector("sift", f"{SEARCH} {CLIENTS} estimates small tenants fill", VECTOR_PEERS),
    "fashion": vector("fashion", f"{SEARCH} {CLIENTS} small writes fill", VECTOR_PEERS),
    "lsa": vector("lsa", f"{SEARCH} avx2 estimates plans writes fill", VECTOR_PEERS),
    "minilm": vector("minilm", f"{SEARCH} estimates fill", VECTOR_PEERS, d.COSINE),
    "mpnet": vector("mpnet", f"{SEARCH} first", VECTOR_PEERS, d.COSINE),
    "gauss": vector("gauss", "build top10 range recall", "pgvector faiss"),
    "clustered": array("clustered", d.L2, f"{SEARCH} estimates pruning"),
    "aloi": array("aloi", d.L2, f"{SEARCH} pruning"),
    "words": text(
        "words",
        f"{SEARCH} {CLIENTS} estimates small plans writes fill",
        f"{WORD_PEERS} pg_trgm",
        1,
        2,
    ),
    "dna": text("dna", f"{SEARCH} avx2", "scan rapidfuzz", 5),
    "hashes": Set(
        "hashes",
        c.BIGINT,
        d.HAMMING,
        "int8_hamming_ops",
        f"{SEARCH} avx2 estimates writes",
        "bit_count",
        (4, 10),
    ),
    "sets": Set("sets", c.TEXTS, d.JACCARD, "array_jaccard_ops", f"{SEARCH} writes", "scan gin"),
    "cities": Set("cities", c.POINT, d.HAVERSINE, "haversine_ops", SEARCH),
    "words_user": Set(
        "words", c.TEXT, d.EDIT_DISTANCE, "edit_distance_ops", "build range", radii=(1, 2)
    ),
}

CLASSES = {
    "sift_array": array("sift", d.L2),
    "lsa_array": array("lsa", d.L2),
    "fashion_array": array("fashion", d.L2),
    "fashion_cosine": array("fashion", d.COSINE),
    "fashion_ip": array("fashion", d.INNER_PRODUCT),
    "fashion_l1": array("fashion", d.L1),
    "fashion_linf": array("fashion", d.LINF),
    "fashion_intersection": array("histograms", d.INTERSECTION),
    "fashion_subspace": array("fashion", d.SUBSPACE),
    "fashion_weighted": array("fashion", d.WEIGHTED, opclass="subspace"),
    "fashion_halfvec": Set("fashion", c.HALFVEC, d.L2, "halfvec_l2_ops", "top10", "pgvector"),
    "words_damerau": Set("words", c.TEXT, d.DAMERAU, "text_damerau_ops", "top10 range", radii=(2,)),
    "bits": Set("signs", c.BITS, d.HAMMING, "varbit_hamming_ops", "top10"),
    "bits_bytea": Set("signs", c.BYTEA, d.HAMMING, "bytea_hamming_ops", "top10"),
    "bits_jaccard": Set("signs", c.BITS, d.TANIMOTO, "varbit_jaccard_ops", "top10"),
}

UNTUNED = {
    "polish": replace(text("polish", "build top10 range", WORD_PEERS, 1, 2), rows=430_000),
    "sentences": text("sentences", "build top10 range", "scan rapidfuzz", 10),
    "noise": text("noise", "build top10 range", "scan rapidfuzz", 20),
}

LARGE = {
    "sift_10m": vector("tenfold", "scale", ""),
    "polish_4m": text("polish", "scale", ""),
}

FILTERS = {
    "minilm_filters": replace(vector("minilm", "filters", "", d.COSINE), rows=100_000),
    "words_filters": replace(text("words", "filters", "", 2), rows=100_000),
}

GROUPS = {"main": MAIN, "filters": FILTERS, "classes": CLASSES, "untuned": UNTUNED, "large": LARGE}
SETS = MAIN | FILTERS | CLASSES | UNTUNED | LARGE
