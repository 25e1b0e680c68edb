-- The shapes of plans. test/server/test_planner_*.py compares many more with a sequential scan.
CREATE TABLE planned AS
  SELECT i AS id, (i % 20)::bigint AS tenant, i % 2 = 0 AS even, left(md5(i::text), 6) AS word
  FROM generate_series(1, 4000) i;
CREATE INDEX planned_word ON planned USING metric (word);
ANALYZE planned;
SET enable_bitmapscan = off;

-- A range keeps its condition as a filter.
EXPLAIN (COSTS off) SELECT word FROM planned WHERE word <~~> 'c4ca40' < 3;
SELECT word FROM planned WHERE word <~~> 'c4ca40' < 3 ORDER BY id;

-- An ordering shares a scan with a range.
EXPLAIN (COSTS off)
SELECT word FROM planned WHERE 4 >= metric_levenshtein('c4ca40', word)
ORDER BY word <~~> 'c4ca40' LIMIT 3 OFFSET 1;

-- A falling score, with ties broken.
EXPLAIN (COSTS off) SELECT word FROM planned ORDER BY 6 - (word <~~> 'c4ca40') DESC, id LIMIT 3;
SELECT word FROM planned ORDER BY 6 - (word <~~> 'c4ca40') DESC, id LIMIT 3;

-- The farthest rows are not the index's business.
EXPLAIN (COSTS off) SELECT word FROM planned ORDER BY word <~~> 'c4ca40' DESC LIMIT 3;

-- A join searches once for each outer row.
EXPLAIN (COSTS off)
SELECT q, word FROM unnest(ARRAY['c4ca40', 'eccbc']) q JOIN planned ON word <~~> q <= 1;
SELECT q, word FROM unnest(ARRAY['c4ca40', 'eccbc']) q JOIN planned ON word <~~> q <= 1 ORDER BY q;

-- Filter columns go into the scan.
DROP INDEX planned_word;
CREATE INDEX planned_filtered ON planned USING metric (tenant, even, word);
EXPLAIN (COSTS off)
SELECT word FROM planned WHERE NOT even AND tenant IN (1, 3, 5) AND word <~~> 'c4ca40' <= 1;
SELECT word FROM planned WHERE NOT even AND tenant IN (1, 3, 5) AND word <~~> 'c4ca40' <= 1;
EXPLAIN (COSTS off) SELECT word FROM planned WHERE tenant = 1 ORDER BY word <~~> 'c4ca40' LIMIT 1;

-- Equality on the metric's column, and a distance on a filter column.
SET enable_seqscan = off;
SELECT id FROM planned WHERE word = 'c4ca42';
SELECT count(*) FROM planned WHERE tenant <^> 1::bigint <= 1 AND even;

RESET ALL;
DROP TABLE planned;
