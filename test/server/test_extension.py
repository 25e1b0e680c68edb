"""The extension as a whole: where it installs, what it leaves behind, and how it is declared."""


def test_drop_extension_leaves_nothing(empty_db):
    def objects():
        return empty_db.rows("SELECT classid, objid FROM pg_depend ORDER BY 1, 2")

    before = objects()
    empty_db.execute("CREATE EXTENSION metricdb")
    empty_db.execute("DROP EXTENSION metricdb")
    assert objects() == before
