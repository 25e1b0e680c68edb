"""Each distance in SQL, beside a brute force that shares no code with the extension."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import DamerauLevenshtein, Levenshtein
from scipy.spatial.distance import cdist

Values = NDArray[Any]
Pairwise = Callable[[Values, Values], Values]  # queries and rows, to a distance for each pair


@dataclass(frozen=True)
class Distance:
    name: str  # names the cached answers of the brute force
    sql: str  # over {v} and {q}
    pairwise: Pairwise
    definition: str = ""  # creates the function, if it is a user's

    @property
    def function(self) -> str:
        return self.definition.split("(")[0]

    def between(self, column: str, query: str) -> str:
        return self.sql.format(v=column, q=query)


def dot(queries: Values, rows: Values) -> Values:
    return np.asarray(queries.astype(float) @ rows.astype(float).T)


def squares(rows: Values) -> Values:
    return np.asarray(np.einsum("ij,ij->i", rows, rows, dtype=float))


def l2(queries: Values, rows: Values) -> Values:
    squared = squares(queries)[:, None] + squares(rows) - 2 * dot(queries, rows)
    return np.asarray(np.sqrt(squared.clip(0)))


def cosine(queries: Values, rows: Values) -> Values:
    return np.asarray(1 - dot(queries, rows) / np.sqrt(squares(queries)[:, None] * squares(rows)))


def by_scipy(metric: str) -> Pairwise:
    return lambda queries, rows: np.asarray(cdist(queries, rows, metric))


def intersection(queries: Values, rows: Values) -> Values:
    return np.array([1 - np.minimum(query, rows).sum(axis=1, dtype=float) for query in queries])


def weighted_l2(weights: Values) -> Pairwise:
    return lambda queries, rows: l2(queries * np.sqrt(weights), rows * np.sqrt(weights))


def by_rapidfuzz(scorer: Callable[..., int]) -> Pairwise:
    return lambda queries, rows: np.asarray(
        process.cdist(queries.tolist(), rows.tolist(), scorer=scorer)
    )


def count_bits(combine: np.ufunc, queries: Values, rows: Values) -> Values:
    words = rows.view(np.uint64).reshape(len(rows), -1)
    probes = queries.view(np.uint64).reshape(len(queries), -1)
    return np.array([np.bitwise_count(combine(probe, words)).sum(axis=1) for probe in probes])


def hamming(queries: Values, rows: Values) -> Values:
    return count_bits(np.bitwise_xor, queries, rows)


def tanimoto(queries: Values, rows: Values) -> Values:
    return np.asarray(hamming(queries, rows) / count_bits(np.bitwise_or, queries, rows).clip(1))


def jaccard(queries: Values, rows: Values) -> Values:
    shared = np.array([[len(query & row) for row in rows] for query in queries])
    union = np.add.outer([len(query) for query in queries], [len(row) for row in rows]) - shared
    return np.asarray((union - shared) / union.clip(1))


def haversine(queries: Values, rows: Values) -> Values:
    x1, y1 = np.radians(queries.astype(float)).T[:, :, None]
    x2, y2 = np.radians(rows.astype(float)).T
    chord = np.sin((y2 - y1) / 2) ** 2 + np.cos(y1) * np.cos(y2) * np.sin((x2 - x1) / 2) ** 2
    return np.asarray(12742 * np.arcsin(np.sqrt(chord.clip(max=1))))


def literal(values: Values, element: str) -> str:
    return "'{{" + ",".join(map(str, values.tolist())) + "}}'::" + element + "[]"


# The subspace and the weights are for Fashion-MNIST's 784 pixels.
POSITIONS = np.random.default_rng(0).choice(784, 64, replace=False)
WEIGHTS = np.random.default_rng(0).integers(1, 17, 784) / 8

L2 = Distance("l2", "{v} <-> {q}", l2)
COSINE = Distance("cosine", "{v} <=> {q}", cosine)
INNER_PRODUCT = Distance("ip", "{v} <#> {q}", lambda queries, rows: -dot(queries, rows))
L1 = Distance("l1", "{v} <+> {q}", by_scipy("cityblock"))
LINF = Distance("linf", "metric_linf({v}, {q})", by_scipy("chebyshev"))
INTERSECTION = Distance("intersection", "metric_intersection_distance({v}, {q})", intersection)
SUBSPACE = Distance(
    "subspace",
    "{v} <-> metric_subspace({q}, " + literal(POSITIONS + 1, "int") + ")",
    weighted_l2(np.bincount(POSITIONS, minlength=784)),
)
WEIGHTED = Distance(
    "weighted",
    "{v} <-> metric_weighted({q}, " + literal(WEIGHTS, "real") + ")",
    weighted_l2(WEIGHTS),
)
LEVENSHTEIN = Distance("levenshtein", "{v} <~~> {q}", by_rapidfuzz(Levenshtein.distance))
DAMERAU = Distance("damerau", "metric_damerau({v}, {q})", by_rapidfuzz(DamerauLevenshtein.distance))
HAMMING = Distance("hamming", "{v} <^> {q}", hamming)
TANIMOTO = Distance("tanimoto", "{v} <&> {q}", tanimoto)
JACCARD = Distance("jaccard", "{v} <&> {q}", jaccard)

# Users' metrics. A function with a SET clause is counted by track_functions wherever it is called.
HAVERSINE = Distance(
    "haversine",
    "haversine({v}, {q})",
    haversine,
    """haversine(a point, b point) RETURNS float8 LANGUAGE sql IMMUTABLE STRICT SET jit = off
       RETURN 12742 * asin(sqrt(least(1, sind((b[1] - a[1]) / 2) ^ 2
                                 + cosd(a[1]) * cosd(b[1]) * sind((b[0] - a[0]) / 2) ^ 2)))""",
)
EDIT_DISTANCE = Distance(
    "levenshtein",
    "edit_distance({v}, {q})",
    LEVENSHTEIN.pairwise,
    """edit_distance(text, text) RETURNS int LANGUAGE c IMMUTABLE STRICT SET jit = off
       AS 'fuzzystrmatch', 'levenshtein'""",
)
