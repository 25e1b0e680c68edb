-- Rebuilds the metric indexes that an earlier release wrote. Both extensions' updates end with
-- this, so whichever comes first does the work.
DO $$
DECLARE
  index regclass;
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
      CONTINUE WHEN (metric_index_info(index)).rows IS NOT NULL;
      -- An extension's script may not send notices.
      RAISE INFO 'rebuilding metric index %', index;
      EXECUTE pg_catalog.format('REINDEX INDEX %s', index);
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING 'could not rebuild metric index %: %', index, SQLERRM
        USING HINT = 'Queries do not use the index until REINDEX succeeds.';
    END;
  END LOOP;
END
$$;
