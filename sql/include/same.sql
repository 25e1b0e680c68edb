\set ECHO none
-- Raises unless every query gives the same rows by an index scan as by a sequential scan.
-- In `query`, %1$s stands for each of `arguments`. Returns how many rows were compared.
CREATE FUNCTION pg_temp.same(query text, arguments anyarray) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  argument text;
  statement text;
  plan text;
  indexed text[];
  scanned text[];
  compared bigint := 0;
BEGIN
  FOREACH argument IN ARRAY arguments::text[] LOOP
    statement := format('SELECT ARRAY(SELECT q::text FROM (%s) AS q ORDER BY 1)',
                        format(query, quote_nullable(argument)));
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_indexscan = on;
    SET LOCAL enable_bitmapscan = on;
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || statement INTO plan;
    ASSERT plan ~ '"(Index Cond|Order By)"', 'no index served ' || statement;
    EXECUTE statement INTO indexed;
    SET LOCAL enable_seqscan = on;
    SET LOCAL enable_indexscan = off;
    SET LOCAL enable_bitmapscan = off;
    EXECUTE statement INTO scanned;
    ASSERT indexed = scanned, format('%s gave %s, not %s', statement, indexed, scanned);
    compared := compared + cardinality(scanned);
  END LOOP;
  RESET enable_indexscan;
  RESET enable_bitmapscan;
  RETURN compared;
END
$$;
\set ECHO all
