"""BeyOND's own experiment: how much of the data a top 10 reads, for each `splits`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from distances import Values
from results import Curve, Figure, Result, Row
from searches import last_scans
from table import Table
from timing import top


def pruning(table: Table) -> Iterator[Result]:
    for splits in (1, 2, 4, 8, None):
        name = f"splits = {splits}" if splits else "default"
        options = replace(table.options, index_options=f"splits = {splits}" if splits else "")
        variant = replace(table, options=options)
        index, work = variant.ours(rebuild=True), top(variant, 10)
        scans = list(last_scans(work, index))
        # A distance call reads all of one row's exact values.
        calls = np.mean([scan["distance_calls"] for scan in scans])
        code_bytes = np.mean([scan["code_bytes_read"] for scan in scans])
        note = f"{code_bytes / 1024:,.0f} kB of codes, {work.ours().value:.2f} ms"
        yield Row(f"exact values read, {name}", Figure(100 * calls / table.rows, "%", note=note))
        if splits:
            widths = table.client.value(
                f"SELECT level_bytes FROM metric_index_info('{index.name}')"
            )
            left = np.mean([rows_left(scan, len(widths)) for scan in scans], axis=0)
            resolved = np.cumsum([0, *widths])
            points = zip(resolved.tolist(), (100 - 100 * left / table.rows).tolist(), strict=True)
            yield Curve("pruning", name, list(points))


def rows_left(scan: dict[str, Any], levels: int) -> Values:
    """After the boxes, and then after each level of codes."""
    pruned = (scan["pruned_by_level"] + [0] * levels)[:levels]
    return np.asarray(scan["rows_sifted"] - np.cumsum([0, *pruned]))
