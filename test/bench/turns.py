"""Times several ways to run a search in turns, so that the machine's drift affects all alike."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property, partial
from string import Formatter

import numpy as np
from data import WrongAnswerError, slack
from distances import Values
from results import Figure
from server import Client, succeeded

Parameters = Mapping[str, tuple[object, str]]  # by name: a value and its SQL type

# A quicker statement is run again, because the one before it has emptied the processor's caches.
REPEAT_BELOW_SECONDS = 0.005
CUSTOM_PLANS = 5  # PostgreSQL makes this many before it considers a generic plan

statement_numbers = itertools.count()


class Mode(Enum):
    LITERAL = "literal"
    PREPARED = "prepared"  # the server chooses between custom and generic plans
    GENERIC = "generic"  # forced, and the LIMIT is a parameter too


@dataclass(frozen=True)
class Answer:
    """What a search must return. Rows are judged by distance, so tied ones may swap."""

    distances: Values  # by id
    passing: Values  # by id
    limit: int | None = None
    ordered: bool = True

    def check(self, ids: Values, *, exact: bool) -> float:
        """Returns the recall."""
        found, wanted = self.distances[ids], int(np.count_nonzero(self.passing))
        wanted = min(wanted, self.limit or wanted)
        if len(ids) != wanted or np.bincount(ids).max(initial=0) > 1 or not self.passing[ids].all():
            raise WrongAnswerError(f"{len(ids)} rows are not {wanted} distinct ones that pass")
        if self.ordered and (np.diff(found) < -slack(found[1:])).any():
            raise WrongAnswerError(f"the rows are out of order: {found}")
        if not (self.limit and wanted):
            return 1.0
        if not exact:
            last = np.partition(self.distances[self.passing], wanted - 1)[wanted - 1]
            return float(np.mean(found <= last + slack(last)))
        edge = found.max() - slack(found.max())
        nearer = np.count_nonzero(self.passing & (self.distances < edge))
        if missed := nearer - np.count_nonzero(found < edge):
            raise WrongAnswerError(f"{missed} nearer rows are missing")
        return 1.0


@dataclass(frozen=True)
class Search:
    """SQL that selects ids and has `{names}` for its parameters. Queries are given by number."""

    sql: str
    parameters: Callable[[int], Parameters]
    answer: Callable[[int], Answer]


@dataclass(frozen=True)
class Contender:
    search: Search
    mode: Mode
    index: str | None  # the one metric index that its connection sees
    recall: float = 1


@dataclass(frozen=True)
class Effort:
    """How many turns to take: the fewest, and then more until the seconds are spent."""

    fewest: int
    most: int
    seconds: float


@dataclass
class Outcome:
    seconds: list[float] = field(default_factory=list)
    recalls: list[float] = field(default_factory=list)
    used_index: bool = False

    @cached_property
    def milliseconds(self) -> float:
        return 1000 * float(np.median(self.seconds))

    @property
    def recall(self) -> float:
        return float(np.mean(self.recalls))

    def figure(self) -> Figure:
        return Figure(self.milliseconds, "ms", note=f"{len(self.seconds)} queries")


def literal(value: object, type_name: str) -> str:
    return "'{}'::{}".format(str(value).replace("'", "''"), type_name)


class Runner:
    """A contender's statement on its connection, which must be in a transaction."""

    def __init__(self, contender: Contender, client: Client, first_query: int) -> None:
        self.contender, self.client, self.outcome = contender, client, Outcome()
        self.name = f"turns{next(statement_numbers)}"
        if contender.mode is not Mode.LITERAL:
            self.prepare(contender.search.parameters(first_query))

    def send(self, sql: str) -> None:
        succeeded(self.client.pgconn.exec_(sql.encode()))

    def scans(self) -> int:
        """Of the contender's index, in this transaction."""
        if not (index := self.contender.index):
            return 0
        return int(self.client.value(f"SELECT pg_stat_get_xact_numscans('{index}'::regclass)"))

    def configure(self) -> None:
        plans = "force_generic_plan" if self.contender.mode is Mode.GENERIC else "auto"
        self.send(f"SET plan_cache_mode = {plans}; SET metricdb.recall = {self.contender.recall}")

    def prepare(self, values: Parameters) -> None:
        """Leaves the statement with the plan that it has after long use."""
        sql, generic = self.contender.search.sql, self.contender.mode is Mode.GENERIC
        names = dict.fromkeys(name for _, name, _, _ in Formatter().parse(sql) if name)
        # An unknown LIMIT makes a generic plan look so costly that the server would never take it.
        self.bound = [name for name in names if generic or name != "limit"]
        spelled = {name: literal(*value) for name, value in values.items()}
        slots = {name: f"${n}::{values[name][1]}" for n, name in enumerate(self.bound, 1)}
        self.configure()
        self.send(f"PREPARE {self.name} AS {sql.format_map(spelled | slots)}")
        # EXPLAIN counts towards the choice of plan without the cost of running it.
        arguments = ", ".join(spelled[name] for name in self.bound)
        self.send(
            f"EXPLAIN EXECUTE {self.name}({arguments});" * (1 if generic else CUSTOM_PLANS + 1)
        )

    def run(self, query: int) -> None:
        search, connection = self.contender.search, self.client.pgconn
        values = search.parameters(query)
        if self.contender.mode is Mode.LITERAL:
            sql = search.sql.format_map({name: literal(*value) for name, value in values.items()})
            execute = partial(connection.exec_, sql.encode())
        else:
            texts = [str(values[name][0]).encode() for name in self.bound]
            execute = partial(connection.exec_prepared, self.name.encode(), texts)
        self.configure()
        scans_before = self.scans()
        for _ in range(2):
            start = time.perf_counter()
            result = execute()
            seconds = time.perf_counter() - start
            succeeded(result)
            if seconds > REPEAT_BELOW_SECONDS:
                break
        self.outcome.used_index |= self.scans() > scans_before
        ids = np.array([int(result.get_value(i, 0) or b"") for i in range(result.ntuples)], int)
        exact = self.contender.recall == 1
        self.outcome.recalls.append(search.answer(query).check(ids, exact=exact))
        self.outcome.seconds.append(seconds)

    def finish(self) -> Outcome:
        if self.contender.mode is not Mode.LITERAL:
            self.send(f"DEALLOCATE {self.name}")
        return self.outcome


def take_turns(
    contenders: Sequence[Contender],
    clients: Mapping[str | None, Client],
    queries: Sequence[int],
    effort: Effort,
) -> list[Outcome]:
    """Every contender runs the same query in a turn, and every answer is checked."""
    runners = [Runner(each, clients[each.index], queries[0]) for each in contenders]
    deadline = time.perf_counter() + effort.seconds
    for turn, query in zip(range(effort.most), itertools.cycle(queries), strict=False):
        if turn >= effort.fewest and time.perf_counter() > deadline:
            break
        for runner in runners[:: -1 if turn % 2 else 1]:
            runner.run(query)
    return [runner.finish() for runner in runners]
