"""The SQL in the README and the docs runs, and prints what they say.

Each page gets a new database, and its `sql` blocks go through psql in order. A `text` block
directly after one is its output. A comment on the line before a block changes that:

    <!-- not run -->          <!-- fails -->          <!-- needs pgvector -->

SQL that the reader need not see goes between a line `<!-- setup` and a line `-->`.
"""

import re
import subprocess

import pytest
from cluster import ROOT

BLOCK = re.compile(
    r"""^<!--[ ]setup\n(?P<setup>.*?)^-->$
      | (?:^<!--[ ](?P<note>[^\n]*?)[ ]-->\n)?
        ^```sql\n(?P<sql>.*?)^```$
        (?:\n+^```text\n(?P<output>.*?)^```$)?""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
PAGES = [
    page
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
    if BLOCK.search(page.read_text())
]
END_OF_BLOCK = "end of block"


def tidy(output):
    """Without blank lines and notices, which a page may leave out."""
    return [line.rstrip() for line in output.splitlines() if line.strip() and "NOTICE:" not in line]


def script_of(block):
    sql = block["setup"] or block["sql"]
    if block["note"] == "fails":
        sql = f"\\set ON_ERROR_STOP off\n{sql}\n\\set ON_ERROR_STOP on"
    return f"{sql}\n\\echo {END_OF_BLOCK}\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(empty_db, cluster, page):
    text = page.read_text()
    skipped = {"not run"}
    if not empty_db.rows("SELECT FROM pg_available_extensions WHERE name = 'vector'"):
        skipped.add("needs pgvector")
    blocks = [block for block in BLOCK.finditer(text) if block["note"] not in skipped]
    script = "".join(map(script_of, blocks))
    if not re.search(r"CREATE EXTENSION metricdb\b", script):
        empty_db.execute("CREATE EXTENSION metricdb")

    database = cluster.conninfo(empty_db.info.dbname)
    psql = [cluster.installation.bin / "psql", "-Xq", "-vON_ERROR_STOP=on", database]
    done = subprocess.run(
        psql, input=script, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=ROOT
    )
    outputs = done.stdout.split(f"{END_OF_BLOCK}\n")
    assert done.returncode == 0, outputs[-1]
    for block, output in zip(blocks, outputs[:-1], strict=True):
        assert ("ERROR:" in output) == (block["note"] == "fails"), block["sql"]
        if block["output"]:
            assert tidy(output) == tidy(block["output"]), block["sql"]
