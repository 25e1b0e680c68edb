"""Damaged index pages give errors or answers, never a crash or a hang."""

import psycopg
import pytest
from classes import CASE, available_cases
from cluster import PAGE
from table import BITMAP, INDEX, Table, force

# The server itself acts on the first bytes of a page: its place in the WAL, and its checksum.
SERVERS_BYTES = 12
# data_corrupted is the server's own verdict on a page header; index_corrupted is ours.
DAMAGE_STATES = {"XX001", "XX002"}


def damage(pages, rng):
    count = len(pages) // PAGE
    start, other = (rng.randrange(count) * PAGE for _ in range(2))
    style = rng.choice(["zero", "copy", "noise"] + ["bytes", "word"] * 4)
    # Counts and links gather at a page's two ends.
    low, high = rng.choice([(SERVERS_BYTES, 96), (24, 400), (24, PAGE - 4), (PAGE - 48, PAGE - 4)])
    if style == "zero":
        pages[start : start + PAGE] = bytes(PAGE)
    elif style == "copy":
        pages[start : start + PAGE] = pages[other : other + PAGE]
    elif style == "noise":
        pages[start + high : start + PAGE] = rng.randbytes(PAGE - high)
    elif style == "bytes":
        for _ in range(rng.choice([1, 1, 3, 20])):
            pages[start + rng.randrange(low, high)] = rng.randrange(256)
    else:
        at = start + rng.randrange(low, high) // 4 * 4
        word = rng.choice([0, 1, rng.randrange(count), 0x7FC00000, 0x7FFFFFFF, 0xFFFFFFFF])
        pages[at : at + 4] = word.to_bytes(4, "little")


def use_every_way(table):
    """Returns how many of the ways raised an error."""
    db, nearest = table.db, table.nearest()

    def search(text, plan):
        with db.transaction():
            force(db, plan)
            db.execute(text)

    def insert():
        with db.transaction(force_rollback=True):
            table.insert(table.case.rows // 10)

    errors = 0
    for use in (
        lambda: search(nearest.text(table.name), INDEX),
        lambda: search(table.nearest(5).text(table.name), INDEX),
        lambda: search(f"SELECT id FROM {table.name} WHERE {nearest.distance} <= 9", BITMAP),
        lambda: db.execute("SELECT * FROM metric_index_info(%s)", [table.index]),
        table.check,
        insert,
        table.vacuum,
    ):
        try:
            use()
        except psycopg.errors.QueryCanceled:
            pytest.fail(f"{table.name} hangs")
        except psycopg.Error as error:
            assert not db.broken, f"{table.name} crashes the server"
            assert error.sqlstate in DAMAGE_STATES, f"{table.name}: {error.sqlstate} {error}"
            errors += 1
    return errors


def test_randomly_damaged_pages(new_cluster, rng, effort):
    cluster = new_cluster(ignore_checksum_failure="on", statement_timeout="100s")
    with cluster.connect() as db:
        tables = [Table.create(db, case, rng, rows=case.rows // 2) for case in available_cases(db)]
        for table in tables:
            table.insert(20)
        files = [table.index_file() for table in tables]
    cluster.stop()
    intact = [file.read_bytes() for file in files]

    errors = 0
    for _ in range(effort(3, 300)):
        for file, content in zip(files, intact, strict=True):
            pages = bytearray(content)
            for _ in range(rng.choice([1, 2, 5])):
                damage(pages, rng)
            file.write_bytes(pages)
        cluster.start()
        with cluster.connect() as db:
            errors += sum(use_every_way(table.through(db)) for table in tables)
        cluster.stop()
    assert errors > 0


@pytest.mark.parametrize("first_page", [0, 1], ids=["metapage", "other pages"])
def test_damage_suggests_reindex_which_cures_it(new_cluster, rng, first_page):
    cluster = new_cluster(ignore_checksum_failure="on")
    with cluster.connect() as db:
        table = Table.create(db, CASE["words"], rng, rows=2000)
        file = table.index_file()
    cluster.stop()
    pages = bytearray(file.read_bytes())
    for start in range(first_page * PAGE, len(pages) if first_page else PAGE, PAGE):
        pages[start + 24 : start + PAGE] = rng.randbytes(PAGE - 24)
    file.write_bytes(pages)
    cluster.start()

    with cluster.connect() as db:
        table = table.through(db)
        for use in (table.check, lambda: table.compare(table.nearest(5)), lambda: table.insert(5)):
            with pytest.raises(psycopg.errors.IndexCorrupted) as raised:
                use()
            assert "REINDEX" in raised.value.diag.message_hint
        db.execute(f"REINDEX INDEX {table.index}")
        table.verify()
