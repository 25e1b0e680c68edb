# A search that locks its rows waits for, rechecks and skips them as a sequential scan would.

setup
{
  CREATE TABLE words AS SELECT unnest(ARRAY['cat', 'cart', 'carts', 'chart', 'dog']) AS word;
  CREATE INDEX ON words USING metric (word);
}

teardown { DROP TABLE words; }

session writer
step move_away { BEGIN; UPDATE words SET word = 'giraffe' WHERE word = 'cat'; }
step commit { COMMIT; }

session locker
setup { SET enable_seqscan = off; }
step lock_range { SELECT word FROM words WHERE word <~~> 'cat' <= 1 FOR UPDATE; }
step lock_nearest { SELECT word FROM words ORDER BY word <~~> 'cat' LIMIT 1 FOR UPDATE SKIP LOCKED; }

permutation move_away lock_range commit
permutation move_away lock_nearest commit
