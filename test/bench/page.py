"""Refreshes the tables and plots of docs/benchmarks.md.

Each stands between `<!-- name -->` and `<!-- end -->`. A row that the results lack stays as it is
on the page, so every row has a footnote that says when and on what it was measured.
"""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import filters
import targets
from results import Figure, Results, Row, rounded

BLOCK = re.compile(r"^<!-- ([a-z ]+) -->\n(.*?)^<!-- end -->$", re.DOTALL | re.MULTILINE)
FOOTNOTE = re.compile(r"^\[\^(\d+)\]: (.*)\n", re.MULTILINE)
TABLE_ROW = re.compile(r"^\| (.*?)\[\^\d+\] \|.*$", re.MULTILINE)

Peers = dict[str, tuple[str, ...]]  # by a column's heading; the first that a row has is shown


@dataclass(frozen=True)
class Line:
    label: str
    set: str
    work: str
    peer: str = ""  # in a table of losses, the one that wins


@dataclass(frozen=True)
class Grid:
    corner: str
    peers: Peers
    lines: Sequence[Line]
    preface: str = ""  # for a table that may be absent


VECTORS = {
    "sift": "1M × 128 SIFT descriptors",
    "fashion": "60k × 784 images",
    "minilm": "117k × 384 MiniLM embeddings",
    "mpnet": "20k × 768 MPNet embeddings",
    "gauss": "100k × 256 random numbers",
}
SCAN: Peers = {"Scan": ("pgvector scan", "fuzzystrmatch", "bit_count scan", "sequential scan")}
HNSW: Peers = {"HNSW": ("HNSW",)}

GRIDS = {
    "exact vectors": Grid(
        "Nearest 10 of",
        SCAN | {"FAISS Panorama": ("FAISS Panorama",)} | HNSW,
        [Line(label, name, "top 10") for name, label in VECTORS.items()],
    ),
    "approximate vectors": Grid(
        "Nearest 10 of",
        HNSW,
        [Line(VECTORS[name], name, "top 10 at recall 0.99") for name in ("sift", "minilm")],
    ),
    "filters": Grid(
        "Nearest 10, with",
        {"No metric index": (targets.NO_SLOWER.peer,)},
        [
            Line(f"{data}: {work}", name, work)
            for name, data, works in (
                ("minilm_filters", "embeddings", list(filters.SHOWN.values())),
                ("words_filters", "words", list(filters.SHOWN.values())[:2]),
            )
            for work in works
        ],
        "## Filters\n\nThe same prepared statement with and without the metric index, on 100k rows "
        "that have been written to.\n\n",
    ),
    "text": Grid(
        "Edit distance",
        SCAN | {"RapidFuzz": ("RapidFuzz",), "pg_trgm": ("pg_trgm GiST", "pg_trgm GIN")},
        [
            Line("663k words, nearest 10", "words", "top 10"),
            Line("663k words, within 1", "words", "within 1"),
            Line("663k words, within 2", "words", "within 2"),
            Line("117k sentences, nearest 10", "sentences", "top 10"),
            Line("50k DNA sequences, nearest 10", "dna", "top 10"),
        ],
    ),
    "other distances": Grid(
        "Search",
        SCAN,
        [
            Line("1M image hashes, within 4 bits", "hashes", "within 4"),
            Line("117k sets of words, nearest 10 by Jaccard", "sets", "top 10"),
            Line("60k images, nearest 10 by L1", "fashion_l1", "top 10"),
            Line("60k images, nearest 10 in 64 of 784 dimensions", "fashion_subspace", "top 10"),
            Line("235k places, nearest 10 by your own SQL function", "cities", "top 10"),
        ],
    ),
    "upkeep": Grid(
        "Work",
        HNSW | {"pg_trgm GIN": ("pg_trgm GIN",), "pg_trgm GiST": ("pg_trgm GiST",)},
        [
            *(
                Line(f"{data}, {work}", name, work)
                for name, data in (
                    ("sift", "1M SIFT descriptors"),
                    ("minilm", "117k MiniLM embeddings"),
                    ("words", "663k words"),
                )
                for work in ("build", "size")
            ),
            Line("60k images, inserts", "fashion", "inserts"),
            Line("60k images, VACUUM after deleting 10%", "fashion", "vacuum after 10% deleted"),
        ],
    ),
    "losses": Grid(
        "Work",
        {"Against": ()},
        [
            Line(
                "A connection's first search of SIFT",
                "sift",
                "top 10, a connection's first",
                "HNSW",
            ),
            Line(
                "Nearest 10 of 10M vectors, in 512 MB of buffers",
                "sift_10m",
                "top 10, little memory",
                "a tenth of the rows",
            ),
            Line("Nearest 10 of 20k MPNet embeddings", "mpnet", "top 10", "FAISS Panorama"),
            Line("WAL of inserting 384 dimensions", "lsa", "WAL of inserts", "HNSW"),
            Line("Slowest insert of 384 dimensions", "lsa", "slowest insert", "HNSW"),
            Line("Inserts of words", "words", "inserts", "no index"),
            Line("Size of an index on sets", "sets", "size", "GIN"),
        ],
    ),
}


def cell(figure: Figure | None) -> str:
    if not figure:
        return ""
    inexact = figure.recall is not None and figure.recall < 1
    return f"{rounded(figure.value)} {figure.unit}" + (
        f", recall {figure.recall:.3f}" if inexact else ""
    )


class Page:
    def __init__(self, file: Path, results: Results) -> None:
        self.file, self.results = file, results
        self.notes = {note: number for number, note in FOOTNOTE.findall(file.read_text())}

    def footnote(self, row: Row) -> str:
        unused = (str(n) for n in itertools.count(1) if str(n) not in self.notes.values())
        number = self.notes.setdefault(f"Measured {row.ours.date} on {row.machine}.", next(unused))
        return f"[^{number}]"

    def table(self, grid: Grid, old: str) -> str:
        kept = {match[1]: match[0] for match in TABLE_ROW.finditer(old)}
        rows = []
        for line in grid.lines:
            row = self.results.row(line.set, line.work)
            if not row:
                rows += [kept[line.label]] if line.label in kept else []
                continue
            if not line.peer:
                found = (
                    [row.peers[n] for n in names if n in row.peers] for names in grid.peers.values()
                )
                beside = [cell(figures[0] if figures else None) for figures in found]
            elif row.ours.lead_over(peer := row.peers[line.peer]) < 1:
                beside = [f"{line.peer}: {cell(peer)}"]
            else:
                continue
            rows.append(
                f"| {' | '.join([line.label + self.footnote(row), cell(row.ours), *beside])} |"
            )
        if not rows:
            return ""
        heading = f"| {' | '.join([grid.corner, 'metricdb', *grid.peers])} |"
        rule = "|---" + "|--:" * (1 + len(grid.peers)) + "|"
        return "\n" + grid.preface + "\n".join([heading, rule, *rows]) + "\n\n"

    def plot(self, name: str, old: str) -> str:
        import plots  # matplotlib is slow to load

        plot = plots.PLOTS[name]
        if not plot.draw(name, self.results, self.file.parent):
            return old
        rows = (
            r for label in plot.sets for r in self.results.sets[label][name] if isinstance(r, Row)
        )
        footnotes = "".join(dict.fromkeys(map(self.footnote, rows)))
        return f"\n![{plot.caption}](benchmarks-{name}.svg){footnotes}\n\n"

    def block(self, match: re.Match[str]) -> str:
        name, old = match.groups()
        new = self.table(GRIDS[name], old) if name in GRIDS else self.plot(name, old)
        return f"<!-- {name} -->\n{new}<!-- end -->"

    def refresh(self) -> None:
        text = BLOCK.sub(self.block, FOOTNOTE.sub("", self.file.read_text()))
        used = [f"[^{n}]: {note}\n" for note, n in self.notes.items() if f"[^{n}]" in text]
        self.file.write_text(text.rstrip() + "\n\n" + "".join(used))
        print(f"wrote {self.file}")
