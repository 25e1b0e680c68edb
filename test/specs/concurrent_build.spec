# CREATE INDEX CONCURRENTLY indexes each row once, whichever of its phases the row arrives in.

setup
{
  CREATE TABLE words WITH (autovacuum_enabled = off) AS
    SELECT 'a' || n AS word FROM generate_series(1, 2000) n UNION ALL SELECT NULL;
}

teardown { DROP TABLE words; }

session builder
setup { SET enable_seqscan = off; SET enable_sort = off; }
step build { CREATE INDEX CONCURRENTLY words_index ON words USING metric (word); }
step verify
{
  SELECT FROM metric_index_check('words_index', true);
  SELECT count(*), count(DISTINCT word) FROM (SELECT * FROM words ORDER BY word <~~> 'a') found;
}

session early
step early_inserts { BEGIN; INSERT INTO words SELECT 'b' || n FROM generate_series(1, 2000) n; }
step early_commits { COMMIT; }

session late
step late_inserts { BEGIN; INSERT INTO words SELECT 'c' || n FROM generate_series(1, 2000) n; }
step late_commits { COMMIT; }

permutation early_inserts build late_inserts early_commits late_commits verify
