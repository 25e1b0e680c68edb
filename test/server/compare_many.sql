-- Compares `queries` searches around one point with one sequential scan, and returns their number.
-- It saves the client's round trips and all scans but one. The caller holds a snapshot.
CREATE FUNCTION compare_many(tbl text, index regclass, distance text, queries int, seed float8)
RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  source text := format('SELECT id::bigint, (%s)::float8 AS d FROM %s', distance, tbl);
  summary text := 'SELECT array_agg(id), array_agg(d) FROM (%s) AS found';
  scans bigint := pg_stat_get_xact_numscans(index);
  ids bigint[]; distances float8[]; found_ids bigint[]; found_distances float8[];
  k int; with_ties int; query text; is_same boolean;
BEGIN
  SET LOCAL enable_seqscan = on; SET LOCAL enable_sort = on;
  SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off;
  EXECUTE format(summary, source || ' WHERE v IS NOT NULL ORDER BY d, id') INTO ids, distances;
  ASSERT pg_stat_get_xact_numscans(index) = scans, 'the index ran for the expected rows';
  IF ids IS NULL THEN RETURN 0; END IF;

  SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = on;
  PERFORM setseed(seed);
  FOR i IN 1..queries LOOP
    k := least(ceil(100 ^ random()), cardinality(ids));
    with_ties := width_bucket(distances[k], distances);
    IF i % 2 = 0 THEN
      SET LOCAL enable_sort = off;
      query := format('%s ORDER BY %s LIMIT %s', source, distance, k);
      EXECUTE format(summary, query) INTO found_ids, found_distances;
      is_same := found_distances = distances[1:k] AND found_ids <@ ids[1:with_ties]
        AND k = (SELECT count(DISTINCT id) FROM unnest(found_ids) AS id);
    ELSE
      SET LOCAL enable_sort = on;
      query := format('%s WHERE %s <= %L::float8 ORDER BY abs(%2$s), id', source, distance, distances[k]);
      EXECUTE format(summary, query) INTO found_ids, found_distances;
      is_same := found_distances = distances[1:with_ties] AND found_ids = ids[1:with_ties];
    END IF;
    ASSERT is_same, format('%s gave %s at %s', query, found_ids, found_distances);
  END LOOP;
  ASSERT pg_stat_get_xact_numscans(index) = scans + queries, 'the index did not run';
  RETURN queries;
END
$$;
