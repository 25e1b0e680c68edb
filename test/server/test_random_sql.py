"""Random statements give the same results on a table with indexes and on a copy without.

METRICDB_STATEMENTS sets how many are compared.
"""

import contextlib
import itertools
import os
import random
import time
from collections import Counter, defaultdict

import pytest
from classes import available_cases
from cluster import ROOT
from conftest import SEED
from random_statements import random_trial
from twins import Twins

# A table's rows, and how many statements it gets. Small ones are quick, and large ones have
# several regions.
SIZES = [(0, 30), (5, 60), (60, 500), (150, 700), (150, 700), (300, 400), (2500, 60)]
LEAST_SHARE_BY_INDEX = 0.4
MOST_SHARE_OF_ERRORS = 0.02
SCRIPTS_PER_FAMILY = 3
FOLDER = ROOT / "build/differences"


def trials(twins, cases, rng):
    """Each table has a generator of its own, so one that changes leaves the others as they were."""
    rng.shuffle(cases)
    for case in itertools.cycle(cases):
        table_rng = random.Random(rng.random())
        rows, statements = table_rng.choice(SIZES)
        speed = min(1, case.rows / 3000)
        twins.create(case, round(rows * speed), table_rng)
        for _ in range(round(statements * speed**2)):
            yield random_trial(twins, table_rng)


def summary(outcomes, differences):
    lines = [f"{'':20}{'statements':>11}{'by index':>10}{'errors':>8}{'differ':>8}"]
    for kind, counts in sorted(outcomes.items(), key=lambda item: (item[0][0] == "+", item[0])):
        share = counts["index"] / counts.total()
        errors, differ = counts["error"], differences[kind]
        lines.append(f"{kind:20}{counts.total():11}{share:10.0%}{errors:8}{differ:8}")
    return "\n".join(lines)


@pytest.mark.timeout(12 * 3600)
def test_random_statements(db, rng, effort, capsys):
    wanted = int(os.environ.get("METRICDB_STATEMENTS", effort(15_000, 1_000_000)))
    outcomes, differences, reports = defaultdict(Counter), Counter(), []
    start, compared, differing = time.monotonic(), 0, 0

    with contextlib.closing(Twins(db)) as twins:
        for trial, kinds in itertools.islice(trials(twins, available_cases(db), rng), wanted):
            difference, outcome = twins.compare(trial)
            compared += 1
            for kind in kinds:
                outcomes[kind][outcome] += 1
            if difference:
                differing += 1
                differences.update(kinds)
                if differences[kinds[0]] <= SCRIPTS_PER_FAMILY or twins.indexed.db.closed:
                    FOLDER.mkdir(parents=True, exist_ok=True)
                    path = FOLDER / f"{SEED}-{compared}.sql"
                    path.write_text(twins.reproduction(trial))
                    script = ";\n".join(trial.settings + trial.script)
                    title = f"{twins.case.name}, {' '.join(kinds)}: {difference}"
                    reports.append(f"-- {title}\n-- With its tables: psql -f {path}\n{script};")
            if twins.indexed.db.closed:
                break
            if trial.writes:
                twins.remember(trial)

    with capsys.disabled():
        print(f"\n{summary(outcomes, differences)}")
        seconds = time.monotonic() - start
        print(f"Seed {SEED}: {compared} statements in {seconds:.0f} s, {differing} differ.")
    if reports:
        pytest.fail("\n\n".join(reports), pytrace=False)

    # Among few statements, a rare kind may miss the index by chance.
    common = {kind: counts for kind, counts in outcomes.items() if counts.total() >= 100}
    assert not [k for k, n in common.items() if n["index"] < LEAST_SHARE_BY_INDEX * n.total()]
    assert not [k for k, n in common.items() if n["error"] > MOST_SHARE_OF_ERRORS * n.total()]
