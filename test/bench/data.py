"""A data set's values, made on first use, and the true answers to its queries."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from distances import Distance, Values
from tqdm import tqdm

NEAREST = 1_001  # how many true distances are kept for each query
CHUNK_ROWS = 50_000


class WrongAnswerError(Exception):
    pass


@dataclass(frozen=True)
class Library:
    folder: Path
    aloi: Path | None

    def has(self, name: str) -> bool:
        return any(self.folder.glob(f"{name}.query.*"))

    def make(self, name: str) -> None:
        import recipes  # its libraries take seconds to load

        print(f"making the data set {name}", flush=True)
        if name == "tenfold":
            parts = recipes.tenfold(self.read("sift", "base"), self.read("sift", "query"))
        elif name == "aloi" and self.aloi:
            parts = recipes.aloi(self.aloi)
        else:
            parts = recipes.RECIPES[name]()
        recipes.save(self.folder / name, parts)

    @lru_cache(maxsize=2)  # noqa: B019 - there is one library for the whole run
    def read(self, name: str, part: str) -> Values:
        if name == "histograms":
            pixels = self.read("fashion", part)
            return np.asarray(pixels / pixels.sum(axis=1, keepdims=True))
        if name == "signs":
            return np.packbits(self.read("minilm", part) > 0, axis=1)
        if not self.has(name):
            self.make(name)
        if (dimensions := self.folder / f"{name}.dims").exists():
            floats = np.memmap(self.folder / f"{name}.{part}.f32", "<f4", "r")
            return np.asarray(floats).reshape(-1, int(dimensions.read_text()))
        lines = (self.folder / f"{name}.{part}.txt").read_text().splitlines()
        if name == "hashes":
            return np.array(lines, np.int64)
        if name == "sets":
            return np.array([frozenset(re.findall("[a-z]+", line)) for line in lines])
        return np.array(lines, object)


@dataclass
class Truth:
    """Judges answers by distance, since tied rows may stand in for each other. Ids count from 0."""

    rows: Values
    queries: Values
    distance: Distance
    cache: Path

    @cached_property
    def nearest(self) -> Values:
        """The smallest distances of each query, ascending."""
        if not self.cache.exists():
            best = np.empty((len(self.queries), 0))
            for start in tqdm(range(0, len(self.rows), CHUNK_ROWS), "brute force", disable=None):
                found = self.distance.pairwise(self.queries, self.rows[start : start + CHUNK_ROWS])
                best = np.sort(np.hstack([best, found]))[:, :NEAREST]
            partial = self.cache.with_suffix(".partial.npy")
            np.save(partial, best)
            partial.rename(self.cache)
        return np.asarray(np.load(self.cache))

    def to(self, query: int, ids: Sequence[int] | slice) -> Values:
        rows = self.rows[ids if isinstance(ids, slice) else list(ids)]
        if len(rows) == 0:
            return np.empty(0)
        return np.asarray(self.distance.pairwise(self.queries[query : query + 1], rows)[0], float)

    def count_within(self, query: int, radius: float) -> int:
        known = self.nearest[query]
        return int(((known if radius < known[-1] else self.to(query, np.s_[:])) <= radius).sum())

    def radius_holding(self, query: int, rows: int) -> float:
        return float(self.nearest[query, rows - 1 : rows + 1].mean())

    def recall(self, query: int, ids: Sequence[int], k: int) -> float:
        last = self.nearest[query, k - 1]
        return float((self.to(query, list(set(ids))) <= last + slack(last)).sum() / k)

    def check_nearest(self, query: int, ids: Sequence[int], k: int) -> None:
        self.check_distances(query, ids, self.nearest[query, :k])

    def check_distances(self, query: int, ids: Sequence[int], expected: Values) -> None:
        found = self.to(query, ids)
        if not len(set(ids)) == len(ids) == len(expected) or any(
            abs(found - expected) > slack(expected)
        ):
            raise WrongAnswerError(f"query {query} found rows at {found}, not at {expected}")

    def check_within(self, query: int, ids: Sequence[int], radius: float) -> None:
        found, margin = self.to(query, ids), slack(radius) * (radius % 1 != 0)
        certain = self.count_within(query, radius - margin)
        inside = int((found <= radius - margin).sum())
        if len(set(ids)) != len(ids) or inside != certain or any(found > radius + margin):
            raise WrongAnswerError(
                f"query {query} found {len(ids)} rows, {inside} of the {certain} within {radius}"
            )


def slack(distance: Values | float) -> Values:
    """pgvector sums in single precision, and the brute force in double."""
    return np.asarray(1e-6 + 1e-5 * np.abs(distance))
