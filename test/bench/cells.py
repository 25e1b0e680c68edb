"""The cells of the sweep of filters: each is a search, and what its time is compared with."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import targets
from chunks import QUERIES, SHARES, Chunks, Filter
from data import slack
from distances import Values
from targets import Ratio
from turns import Answer, Contender, Effort, Mode, Outcome, Parameters, Search

K = 10
ROWS_IN_RADIUS = 100  # before filtering, for a set that has no radii of its own
PAGE_START = 1_000
BROAD_SHARE = 0.1
RECALL_SHARES = (0.1, 0.3)

BRIEF = Effort(1, 7, 0.015)
THOROUGH = Effort(10, QUERIES, 0.25)

# Whether a search has a radius, and whether it has a LIMIT.
SHAPES = {
    "top 10": (False, True),
    "top 10 in radius": (True, True),
    "radius": (True, False),
    "all in order": (False, False),
}


@dataclass
class Cell:
    line: str
    column: str
    ours: Contender
    others: dict[Ratio, Contender]
    queries: Sequence[int] = range(QUERIES)
    effort: Effort = BRIEF
    outcomes: list[Outcome] = field(default_factory=list)  # in the order of `contenders`

    @property
    def name(self) -> str:
        return f"{self.line}, {self.column}"

    @property
    def contenders(self) -> list[Contender]:
        return [self.ours, *self.others.values()]

    def beside(self, target: Ratio) -> Outcome:
        return self.outcomes[1 + list(self.others).index(target)]

    def ratio(self, target: Ratio) -> float:
        ours = max(self.outcomes[0].milliseconds - target.allowance_ms, 0)
        return ours / self.beside(target).milliseconds


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def cut_after(distances: Values, rows: int) -> tuple[float, int]:
    """A distance and an id that about so many rows precede, and that rounding cannot move."""
    order = np.argsort(distances, kind="stable")[min(rows, len(distances) // 2) - 1 :]
    rest = distances[order]
    if rest[0].is_integer():
        return int(rest[0]), int(order[0])
    gap = np.argmax(np.diff(rest) > 2 * slack(rest[1:]))
    return float(rest[gap : gap + 2].mean()), 0


class Cells:
    def __init__(self, chunks: Chunks) -> None:
        self.chunks, self.spec = chunks, chunks.source.spec
        self.distance = self.spec.distance.between("t.v", "{query}")
        self.select = f"SELECT t.id FROM {chunks.name} t"
        self.everything = chunks.ids >= 0
        self.cut_after = cache(lambda query, rows: cut_after(chunks.distances[query], rows))
        self.number_type = "int" if self.spec.radii else "float8"

    def __iter__(self) -> Iterator[Cell]:
        filters = [(share, each) for share in SHARES for each in self.chunks.filters(share)]
        yield from self.filtered(filters)
        yield from self.other_shapes()
        yield from self.approximate(filters)
        yield from self.unfiltered()

    @cached_property
    def query_texts(self) -> list[str]:
        sql = f"SELECT v::text FROM {self.chunks.name}_queries ORDER BY id"
        return [text for (text,) in self.chunks.client.execute(sql)]

    def radius(self, query: int) -> float:
        return self.spec.radii[-1] if self.spec.radii else self.cut_after(query, ROWS_IN_RADIUS)[0]

    def search(
        self,
        sql: str,
        answer: Callable[[int], Answer],
        more: Callable[[int], Parameters] = lambda _: {},
    ) -> Search:
        def parameters(query: int) -> Parameters:
            value = self.query_texts[query], self.spec.column.type
            return {"query": value, "limit": (K, "int"), **more(query)}

        return Search(sql, parameters, answer)

    def nearest(self, query: int) -> Answer:
        return Answer(self.chunks.distances[query], self.everything, K)

    def contender(self, search: Search, mode: Mode, index: str = "plain") -> Contender:
        return Contender(search, mode, self.chunks.index_name(index))

    def top10(self, mode: Mode) -> Contender:
        sql = f"{self.select} ORDER BY {self.distance} LIMIT {{limit}}"
        return self.contender(self.search(sql, self.nearest), mode)

    def beside_filter(self, where: Filter, shape: str, mode: Mode) -> Contender:
        within, limited = SHAPES[shape]
        ordered = limited or not within
        sql = f"{self.select} {where.sql}"
        sql += f" AND {self.distance} <= {{radius}}" * within
        sql += f" ORDER BY {self.distance}" * ordered + " LIMIT {limit}" * limited

        def parameters(query: int) -> Parameters:
            radius = {"radius": (self.radius(query), self.number_type)} if within else {}
            return {**where.parameters, **radius}

        def answer(query: int) -> Answer:
            distances = self.chunks.distances[query]
            passing = where.passing & (distances <= self.radius(query)) if within else where.passing
            return Answer(distances, passing, K if limited else None, ordered)

        return self.contender(self.search(sql, answer, parameters), mode, where.index)

    def filtered(self, filters: list[tuple[float, Filter]]) -> Iterator[Cell]:
        for share, where in filters:
            # A search must pass over every nearer row, so these would hide the other kinds' worst.
            all_far = where.kind == "farthest rows" and share < 1
            for shape, (_, limited) in SHAPES.items():
                for mode in Mode:
                    ours = self.beside_filter(where, shape, mode)
                    others = {targets.NO_SLOWER: replace(ours, index=None)}
                    if limited and share >= BROAD_SHARE:
                        target = targets.BROAD_BUT_FAR if all_far else targets.BROAD
                        others[target] = self.top10(mode)
                    queries = range(1 if where.correlated else QUERIES)
                    line = f"{where.kind}, {shape}, {mode.value}"
                    yield Cell(line, percent(share), ours, others, queries)

    def other_shapes(self) -> Iterator[Cell]:
        for line, search in (*self.documents(), *self.ranks_and_joins(), *self.pages()):
            for mode in Mode:
                ours = self.contender(search, mode)
                others = {
                    targets.NO_SLOWER: replace(ours, index=None),
                    targets.OTHER_SHAPES: self.top10(mode),
                }
                yield Cell(line, mode.value, ours, others)

    def documents(self) -> Iterator[tuple[str, Search]]:
        def answer(query: int) -> Answer:
            best = np.full(self.chunks.document.max() + 1, np.inf)
            np.minimum.at(best, self.chunks.document, self.chunks.distances[query])
            return Answer(best, best < np.inf, K)

        table, distance = f"{self.chunks.name} t", self.distance
        grouped = f"SELECT document, min({distance}) AS d FROM {table} GROUP BY document"
        distinct = f"""SELECT * FROM (SELECT DISTINCT ON (document) document, {distance} AS d
                                      FROM {table} ORDER BY document, d) best"""
        for way, sql in (("GROUP BY", grouped), ("DISTINCT ON", distinct)):
            yield f"best chunks by {way}", self.search(sql + " ORDER BY d LIMIT {limit}", answer)

    def ranks_and_joins(self) -> Iterator[tuple[str, Search]]:
        name = self.chunks.name
        ranked = f"SELECT id, row_number() OVER (ORDER BY {self.distance}) AS n FROM {name} t"
        by_seed = f"ORDER BY {self.spec.distance.between('t.v', 'seed.v')} LIMIT {{limit}}"
        for line, sql in {
            "rank cut by LIMIT": ranked + " ORDER BY n LIMIT {limit}",
            "rank cut by WHERE": f"SELECT * FROM ({ranked}) ranked WHERE n <= {{limit}} ORDER BY n",
            "one-row join": f"{self.select}, {name}_queries seed WHERE seed.id = {{id}} {by_seed}",
            "one-row CTE": "WITH seed AS MATERIALIZED (SELECT {query} AS v) "
            f"{self.select}, seed {by_seed}",
        }.items():
            yield line, self.search(sql, self.nearest, lambda query: {"id": (query, "int")})

    def pages(self) -> Iterator[tuple[str, Search]]:
        def parameters(query: int) -> Parameters:
            last, last_id = self.cut_after(query, PAGE_START)
            return {"last": (last, self.number_type), "id": (last_id, "int")}

        def farther(query: int) -> Answer:
            distances = self.chunks.distances[query]
            return Answer(distances, distances > self.cut_after(query, PAGE_START)[0], K)

        def later(query: int) -> Answer:
            (last, last_id), answer = self.cut_after(query, PAGE_START), farther(query)
            tied = (answer.distances == last) & (self.chunks.ids > last_id)
            return replace(answer, passing=answer.passing | tied)

        d = self.distance
        for way, condition, answer in (
            ("distance", f"{d} > {{last}} ORDER BY {d}", farther),
            ("distance and id", f"({d}, id) > ({{last}}, {{id}}) ORDER BY {d}, id", later),
        ):
            sql = f"{self.select} WHERE {condition} LIMIT {{limit}}"
            yield f"next page by {way}", self.search(sql, answer, parameters)

    def approximate(self, filters: list[tuple[float, Filter]]) -> Iterator[Cell]:
        for share, where in filters:
            if share in RECALL_SHARES and not where.correlated:
                exact = self.beside_filter(where, "top 10", Mode.PREPARED)
                ours = replace(exact, recall=targets.FILTERED_RECALL)
                line, others = f"{where.kind}, recall {ours.recall}", {targets.APPROXIMATE: exact}
                yield Cell(line, percent(share), ours, others, effort=THOROUGH)

    def unfiltered(self) -> Iterator[Cell]:
        plain = self.top10(Mode.PREPARED)
        dated = replace(plain, index=self.chunks.index_name("date"))
        others, effort = {targets.DATE_COLUMN: plain}, replace(THOROUGH, fewest=QUERIES)
        yield Cell("unfiltered, dates in index", "prepared", dated, others, effort=effort)

        sql = f"CLOSE ALL; DECLARE c CURSOR FOR {self.select} ORDER BY {self.distance}; FETCH ALL c"
        search = self.search(sql, lambda query: replace(self.nearest(query), limit=None))
        ours = self.contender(search, Mode.LITERAL)
        yield Cell("cursor", "literal", ours, {targets.CURSOR: replace(ours, index=None)})
