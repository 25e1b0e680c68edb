"""What operator classes declare: their options, and the order of a distance's arguments."""

import pytest


@pytest.mark.parametrize(
    ("column", "option", "applies"),
    [
        ("word", "splits", False),
        ("word", "pivots", True),
        ("v", "splits", True),
        ("v", "pivots", False),
        ("hash", "splits", False),
        ("hash", "pivots", False),
    ],
)
def test_no_option_stops_a_rebuild(db, column, option, applies):
    db.execute(
        "CREATE TABLE things AS SELECT md5(i::text) AS word, ARRAY[sin(i), cos(i)]::real[] AS v,"
        " hashint8extended(i, 0) AS hash FROM generate_series(1, 300) i"
    )
    db.execute(f"CREATE INDEX altered ON things USING metric ({column})")
    db.execute(f"ALTER INDEX altered SET ({option} = 4)")
    dumped = db.value("SELECT pg_get_indexdef('altered'::regclass)")
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    for command in (
        "VACUUM FULL things",
        "REINDEX TABLE things",
        "ALTER TABLE things SET UNLOGGED",
        f"DROP INDEX altered; {dumped}",
        "TRUNCATE things",
    ):
        warnings.clear()
        db.execute(command)
        db.execute("SELECT metric_index_check('altered')")
        expected = [] if applies else [f'option "{option}" has no effect on index "altered"']
        assert warnings == expected, command
