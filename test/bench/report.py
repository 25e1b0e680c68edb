"""Lists every recorded figure, with its peers and its target."""

import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import targets
from catalog import SETS
from results import HIGHER_IS_BETTER, Results, Row, rounded
from server import Client

MET, MISSED = "met", "**missed**"


def describe_machine(client: Client) -> str:
    processor = Path("/proc/cpuinfo").read_text()
    model = re.findall(r"model name\s*: (.*)", processor) or [os.uname().machine]
    widest = " with AVX-512" if "avx512bw" in processor else ""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    extensions = dict(client.execute("SELECT extname, extversion FROM pg_extension").fetchall())
    pgvector = f"pgvector {extensions['vector']}, " if "vector" in extensions else ""
    return (
        f"{os.cpu_count()} cores of an {model[0]}{widest}, {memory:.0f} GB of memory, "
        f"metricdb {extensions['metricdb']}, PostgreSQL {client.value('SHOW server_version')}, "
        f"{pgvector}FAISS {version('faiss-cpu')} and RapidFuzz {version('rapidfuzz')}"
    )


def comparisons(label: str, row: Row) -> Iterator[str]:
    """A line for our figure's own bound, if it has one, and for each peer."""
    ours = row.ours
    if (bound := targets.bound(label, row.work)) is not None:
        higher = ours.unit in HIGHER_IS_BETTER
        met = round(ours.value, 9) >= bound if higher else ours.value <= bound
        yield f"target {'at least' if higher else 'at most'} {bound:,g}, {MET if met else MISSED}"
    for name, peer in row.peers.items():
        lead = ours.lead_over(peer)
        kept = f", timed {peer.date}" if peer.date != ours.date else ""
        line = f"{rounded(lead)}× {name}: {peer}{kept}"
        if (least := targets.lead(label, row.work, name)) is not None:
            # An approximate answer counts only at the recall that was asked for.
            met = lead >= least and round(ours.recall or 1, 9) >= 0.99
            line += f"; target {rounded(least)}×, {MET if met else MISSED}"
        yield line


def write(results: Results, file: Path) -> None:
    rows = [(label, r) for label in SETS for r in results.of(label) if isinstance(r, Row)]
    lines, missed = [], []
    for label, row in rows:
        beside = "<br>".join(comparisons(label, row))
        lines.append(f"| {label} | {row.work} | {row.ours} | {beside} |\n")
        if MISSED in beside:
            missed.append(f"{label} ({row.work})")
    table = "".join(lines)
    hits, misses = table.count(f", {MET}"), table.count(MISSED)
    runs = sorted({f"Measured {row.ours.date} on {row.machine}.\n\n" for _, row in rows})
    file.write_text(
        "".join(runs)
        + f"Of {hits + misses} targets, {hits} are met."
        + (f" Missed: {'; '.join(missed)}." if missed else "")
        + "\n\n| Set | Work | metricdb | Lead over each peer, and target |\n|---|---|---|---|\n"
        + table
    )
    print(f"wrote {file}: {hits} targets met, {misses} missed")
