# A writer holds the index's lock for one change, never until its transaction ends. So an open
# transaction blocks neither another writer, nor VACUUM, nor a reader.

setup
{
  CREATE TABLE words (word text) WITH (autovacuum_enabled = off);
  CREATE INDEX words_index ON words USING metric (word);
}

teardown { DROP TABLE words; }

session first
step first_inserts { BEGIN; INSERT INTO words SELECT 'a' || n FROM generate_series(1, 3000) n; }
step first_commits { COMMIT; }
step first_aborts { ROLLBACK; }

session second
step second_inserts { INSERT INTO words SELECT 'b' || n FROM generate_series(1, 3000) n; }
step vacuum { VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) words; }

session reader
setup { SET enable_seqscan = off; }
step search { SELECT word FROM words WHERE word <~~> 'c1234' <= 1 ORDER BY word; }
step verify { SELECT FROM metric_index_check('words_index', true); }

# The second writer restructures rows that the first has not committed.
permutation first_inserts second_inserts vacuum search first_commits search verify
permutation first_inserts second_inserts first_aborts search vacuum search verify
