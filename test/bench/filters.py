"""The sweep of filters: times its cells, and reports the matrix and each target's worst cell."""

import re
import time
from collections.abc import Iterator, Mapping

import psycopg
import targets
from cells import BRIEF, Cell, Cells
from chunks import INDEXES, Chunks
from data import WrongAnswerError
from results import Figure, Result, Row, rounded
from server import Client
from table import IndexUnusedError, Table
from targets import Ratio
from tqdm import tqdm
from turns import Effort, take_turns

# Most cells are timed only once or twice, so the worst of them may be an accident.
SECOND_LOOK = Effort(3, 9, 0.15)
SECOND_LOOKS_SECONDS = 8

# The cells that the manual shows.
SHOWN = {
    "one jsonb key, top 10, prepared, 30%": "a `jsonb` key that 30% pass",
    "one jsonb key, top 10, prepared, 1%": "a `jsonb` key that 1% pass",
    "one jsonb key, top 10, prepared, 0%": "a `jsonb` key that none pass",
    "join, top 10, prepared, 10%": "a join that 10% pass",
    "B-tree column, top 10, prepared, 0.1%": "a B-tree column that 0.1% pass",
    "dates in index, top 10, prepared, 10%": "dates that 10% pass, in the index",
    "best chunks by GROUP BY, prepared": "the best chunk of each document",
}

Clients = Mapping[str | None, Client]


def time_cell(cell: Cell, clients: Clients) -> None:
    try:
        cell.outcomes = take_turns(cell.contenders, clients, cell.queries, cell.effort)
    except (WrongAnswerError, psycopg.Error) as error:
        raise type(error)(f"{cell.name}: {error}") from error
    for target in cell.others:
        if target.peer == targets.TOP_10 and not cell.beside(target).used_index:
            raise IndexUnusedError(f"{cell.name}: the unfiltered top 10 did not use the index")


def ranked(cells: list[Cell], target: Ratio) -> list[Cell]:
    """The cells that have the target, the worst first."""
    return sorted((c for c in cells if target in c.others), key=lambda c: -c.ratio(target))


def doubtful(cells: list[Cell]) -> list[Cell]:
    """Of the cells timed briefly: each target's worst, or else each one's narrowest miss."""
    worst, narrowest = [], []
    for target in targets.RATIOS:
        order = ranked(cells, target)
        worst += [cell for cell in order[:1] if cell.effort is BRIEF]
        narrowest += [c for c in order if c.effort is BRIEF and c.ratio(target) > target.most][-1:]
    return worst or narrowest


def matrix(cells: list[Cell], target: Ratio) -> Iterator[str]:
    lines: dict[str, dict[str, str]] = {}
    for cell in cells:
        if target in cell.others:
            ours, ratio = cell.outcomes[0], cell.ratio(target)
            text = f"{rounded(ours.milliseconds)}{'' if ours.used_index else '*'} {ratio:.2f}×"
            text += f" r{ours.recall:.3f}" * (cell.ours.recall < 1)
            text += "!" if ratio > target.most else " "
            lines.setdefault(cell.line, {})[cell.column] = text
    if not lines:
        return
    yield f"\n{target.name}: at most {target.most:g}× {target.unit}"
    margin = max(map(len, lines))
    width = 1 + max(len(text) for line in lines.values() for text in line.values())
    heading: list[str] = []
    for name, line in lines.items():
        if heading != (heading := list(line)):
            yield " " * margin + "".join(f"{column} ".rjust(width) for column in heading)
        yield name.ljust(margin) + "".join(text.rjust(width) for text in line.values())


def worst_cells(cells: list[Cell]) -> Iterator[Row]:
    for target in targets.RATIOS:
        if order := ranked(cells, target):
            cell, missed = order[0], sum(each.ratio(target) > target.most for each in order)
            note = (
                f"{cell.name}: {cell.outcomes[0].figure()} against "
                f"{rounded(cell.beside(target).milliseconds)} ms; {missed} of {len(order)} miss"
            )
            figure = Figure(cell.ratio(target), f"× {target.unit}", note=note)
            yield Row(target.work, figure)
    if recalls := [(c.outcomes[0].recall, c.name) for c in cells if c.ours.recall < 1]:
        recall, name = min(recalls)
        work = f"recall {targets.FILTERED_RECALL}, worst filter"
        yield Row(work, Figure(recall, "recall", note=name))


def sweep(table: Table) -> Iterator[Result]:
    chunks = Chunks(table)
    chunks.load()
    cells = [cell for cell in Cells(chunks) if re.search(table.options.cells, cell.name)]
    wanted = {each.index for cell in cells for each in cell.contenders}
    indexes = [index for index in INDEXES if chunks.index_name(index) in wanted]
    refused = chunks.build(indexes)
    report = [
        f"{table.label}, {table.rows:,} rows of {table.spec.column.type}: {len(cells)} cells. "
        "Each has our time in ms, and its ratio to the peer's.",
        "* the plan did not scan the metric index   ! the target is missed   r measured recall",
    ]
    for index, reason in refused.items():
        lost = [cell for cell in cells if cell.ours.index == chunks.index_name(index)]
        report.append(f"Unavailable: {len(lost)} cells with {index} in the index ({reason})")
        cells = [cell for cell in cells if cell.ours.index != chunks.index_name(index)]

    with chunks.connections(index for index in indexes if index not in refused) as clients:
        for cell in tqdm(cells, "cells", disable=None):
            time_cell(cell, clients)
        deadline = time.perf_counter() + SECOND_LOOKS_SECONDS
        while time.perf_counter() < deadline and (again := doubtful(cells)):
            for cell in again:
                cell.effort = SECOND_LOOK
                time_cell(cell, clients)
        # A figure in the manual is the median of more than a query or two.
        shown = [cell for cell in cells if cell.name in SHOWN]
        for cell in shown:
            cell.effort = Effort(9, 9, 0)
            time_cell(cell, clients)

    report += [line for target in targets.RATIOS for line in matrix(cells, target)]
    print(*report, sep="\n", end="\n\n")
    folder = table.server.folder
    folder.with_name(f"{folder.name}-{table.label}.txt").write_text("\n".join(report) + "\n")
    for cell in shown:
        peer = {targets.NO_SLOWER.peer: cell.beside(targets.NO_SLOWER).figure()}
        yield Row(SHOWN[cell.name], cell.outcomes[0].figure(), peer)
    yield from worst_cells(cells)
