# A cursor neither misses nor repeats a row, whatever happens to the tree between its fetches:
# inserts into the tails that it has read, splits, compaction, and reuse of its pages and row ids.

setup
{
  CREATE TABLE line (id int, v real[]) WITH (autovacuum_enabled = off);
  INSERT INTO line SELECT n, ARRAY[n, 0] FROM generate_series(1, 6000) n;
  CREATE INDEX line_index ON line USING metric (v);
  INSERT INTO line SELECT n, ARRAY[n, 0] FROM generate_series(6001, 6010) n;

  -- Fetches rows, and tells whether they are the next multiples of `step`.
  CREATE FUNCTION fetch_rows(rows refcursor, wanted int, step int,
                             OUT first int, OUT last int, OUT consecutive bool)
  LANGUAGE plpgsql AS $$
  DECLARE
    id int;
  BEGIN
    consecutive := true;
    FOR n IN 1..wanted LOOP
      FETCH rows INTO id;
      EXIT WHEN NOT FOUND;
      consecutive := consecutive AND id = coalesce(last + step, id);
      first := coalesce(first, id);
      last := id;
    END LOOP;
  END $$;

  CREATE FUNCTION count_rows(rows refcursor, OUT count int) LANGUAGE plpgsql AS $$
  BEGIN
    MOVE ALL FROM rows;
    GET DIAGNOSTICS count = ROW_COUNT;
  END $$;
}

teardown
{
  DROP TABLE line;
  DROP FUNCTION fetch_rows, count_rows;
}

session reader
setup { SET enable_seqscan = off; SET enable_sort = off; }
step open
{
  BEGIN;
  DECLARE nearest NO SCROLL CURSOR FOR SELECT id FROM line ORDER BY v <-> ARRAY[0, 0];
}
step fetch_some { SELECT * FROM fetch_rows('nearest', 100, 2); }
step fetch_rest
{
  SELECT * FROM fetch_rows('nearest', 100000, 2);
  SELECT pg_stat_get_xact_numscans('line_index'::regclass) > 0 AS used_index;
  COMMIT;
}

step open_range
{
  BEGIN;
  SET LOCAL enable_bitmapscan = off;
  DECLARE within NO SCROLL CURSOR FOR SELECT 1 FROM line WHERE v <-> ARRAY[0, 0] <= 5000;
  MOVE 1 FROM within;
}
step count_rest { SELECT count_rows('within'); COMMIT; }

session writer
step delete_odd { DELETE FROM line WHERE id % 2 = 1; }
step delete_all { DELETE FROM line; }
step vacuum { VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) line; }
step insert_few { INSERT INTO line SELECT -n, ARRAY[n * 500, 1] FROM generate_series(1, 12) n; }
step insert_many { INSERT INTO line SELECT -n, ARRAY[n / 2, 1] FROM generate_series(1, 12000) n; }
step verify { SELECT FROM metric_index_check('line_index', true); }

# Tails grow.
permutation delete_odd open fetch_some insert_few fetch_rest verify
# Regions split and the index retrains, before the first fetch and after it.
permutation delete_odd open insert_many fetch_some insert_many fetch_rest verify
# Rows that the scan has queued are vacuumed, and new rows take their ids and pages.
permutation delete_odd open fetch_some vacuum fetch_some insert_many vacuum fetch_rest verify
# VACUUM leaves the rows that only the cursor still sees.
permutation delete_odd open fetch_some delete_all vacuum insert_many fetch_rest verify
# A range scan pauses in the middle of a walk, and then finds that its pages have been reused.
permutation delete_odd open_range vacuum insert_many count_rest verify
