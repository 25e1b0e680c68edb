-- Rebuilds the metric indexes that an earlier release wrote. Both extensions' updates end with
-- this, so whichever comes first does the work.
DO $$
DECLARE
  -- Qualified, since metricdb_vector's schema comes first in its script's search_path.
  count_rows CONSTANT text := (
    SELECT pg_catalog.format('SELECT rows FROM %s.metric_index_info($1)', extnamespace::regnamespace)
    FROM pg_catalog.pg_extension WHERE extname = 'metricdb');
  index regclass;
  row_count bigint;
BEGIN
  -- A partitioned index has no file, an invalid one serves no query, and another connection's
  -- temporary one is out of reach.
  FOR index IN
    SELECT c.oid
    FROM pg_catalog.pg_class c
      JOIN pg_catalog.pg_index i ON i.indexrelid = c.oid
      JOIN pg_catalog.pg_am am ON am.oid = c.relam
    WHERE am.amname = 'metric' AND c.relkind = 'i' AND i.indisvalid
      AND NOT pg_catalog.pg_is_other_temp_schema(c.relnamespace)
    ORDER BY i.indrelid, c.oid
  LOOP
    BEGIN
      -- The row count is NULL if this release cannot read the index.
      EXECUTE count_rows INTO row_count USING index;
      CONTINUE WHEN row_count IS NOT NULL;
      -- The server suppresses notices from an extension's script, but not INFO.
      RAISE INFO 'rebuilding metric index %', index;
      EXECUTE pg_catalog.format('REINDEX INDEX %s', index);
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING 'could not rebuild metric index %: %', index, SQLERRM
        USING HINT = 'Queries do not use the index until REINDEX succeeds.';
    END;
  END LOOP;
END
$$;
