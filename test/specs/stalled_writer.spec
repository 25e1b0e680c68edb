# While a writer is stuck inside the index, here in a user's metric, readers carry on. Other
# writers and VACUUM wait their turn, and lose nothing.

setup
{
  CREATE FUNCTION gap(a int, b int) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS $$
  BEGIN
    IF -1 IN (a, b) AND current_setting('application_name') LIKE '%/stalled' THEN
      PERFORM pg_advisory_xact_lock_shared(1);
    END IF;
    RETURN abs(a - b);
  END $$;
  SET client_min_messages = warning;
  SELECT FROM metric_define('gap_ops', 'gap(int, int)');
  CREATE TABLE numbers WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 3000) AS n;
  CREATE INDEX numbers_index ON numbers USING metric (n gap_ops);
  DELETE FROM numbers WHERE n = 1;
}

teardown
{
  DROP TABLE numbers;
  DROP FUNCTION gap CASCADE;
}

session reader
setup { SET enable_seqscan = off; }
step close_gate { SELECT FROM pg_advisory_lock(1); }
step open_gate { SELECT FROM pg_advisory_unlock(1); }
step search { SELECT n FROM numbers ORDER BY gap(n, -5) LIMIT 3; }
step count { SELECT count(*), sum(n) FROM numbers WHERE gap(n, 0) <= 10000; }
step look { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM numbers WHERE gap(n, -2) <= 1; }
step skew { INSERT INTO numbers VALUES (-50); COMMIT; }
step verify { SELECT FROM metric_index_check('numbers_index', true); }

session stalled
step stalled_insert { INSERT INTO numbers VALUES (-1); }
step stalled_look
{
  BEGIN ISOLATION LEVEL SERIALIZABLE;
  SET LOCAL enable_seqscan = off;
  SELECT count(*) FROM numbers WHERE gap(n, -50) <= 0;
}
step stalled_commit { COMMIT; }
step stalled_load
{
  INSERT INTO numbers SELECT -1 UNION ALL SELECT 3000 - n % 1000 FROM generate_series(1, 3000) n;
}

session other
step insert { INSERT INTO numbers VALUES (0); }
step vacuum { VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) numbers; }
step other_done { }
step delete_even { DELETE FROM numbers WHERE n % 2 = 0; }
step refill { INSERT INTO numbers SELECT generate_series(5001, 6500); }

permutation close_gate stalled_insert search insert(stalled_insert) open_gate other_done search verify
permutation close_gate stalled_insert search vacuum(stalled_insert) open_gate other_done search verify

# VACUUM queues behind a load that rewrites regions with dead rows. If it left one in the index,
# the row that takes its address would be found twice.
permutation delete_even close_gate stalled_load vacuum(stalled_load) open_gate other_done refill count verify

# A serializable reader that comes in the middle of an insert still conflicts with it.
permutation close_gate stalled_look stalled_insert look open_gate other_done skew stalled_commit
