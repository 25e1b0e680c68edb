-- How hard a column is to search. All of it runs with the caller's privileges and row security.

CREATE FUNCTION metric_default_distance(regtype) RETURNS regprocedure
  AS 'MODULE_PATHNAME', 'metricdb_default_distance' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_default_distance IS
  'the distance function of a type''s default operator class';

CREATE FUNCTION metric_profile_expression(value_type regtype, distance text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  operator_parts text[] := regexp_match(distance, '^\s*(?:(.+)\.)?([-+*/<>=~!@#%^&|`?]+)\s*$');
  function_id oid;
  function_name text;
BEGIN
  -- Only quoted names, and operators that cannot start a comment, reach the result.
  IF operator_parts[2] !~ '--|/\*' THEN
    RETURN format('a OPERATOR(%s%s) b', operator_parts[1]::regnamespace || '.', operator_parts[2]);
  ELSIF distance IS NULL THEN
    function_id := @extschema@.metric_default_distance(value_type);
    IF function_id IS NULL THEN
      RAISE EXCEPTION 'type % has no default distance', value_type USING
        ERRCODE = 'undefined_object',
        HINT = 'Name a function or an operator as the third argument.';
    END IF;
  ELSIF distance ~ '\)\s*$' THEN
    function_id := distance::regprocedure;
  ELSE
    SELECT string_agg(quote_ident(part), '.') INTO function_name
    FROM unnest(parse_ident(distance)) AS part;
  END IF;
  IF function_id IS NOT NULL THEN
    SELECT format('%s.%I', pronamespace::regnamespace, proname) INTO function_name
    FROM pg_catalog.pg_proc WHERE oid = function_id;
  END IF;
  RETURN function_name || '(a, b)';
END
$$;
COMMENT ON FUNCTION metric_profile_expression IS 'support for metric_profile';

CREATE FUNCTION metric_profile_sample(tbl regclass, col text, distance text)
RETURNS double precision[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
  sample_rows CONSTANT integer := 2000;
  sample_pages CONSTANT integer := 1000;
  -- Each row meets the next ten until time is up, so a slow distance gives fewer pairs.
  query CONSTANT text := $query$
    WITH sample AS MATERIALIZED (
      SELECT row_number() OVER () AS place, value
      FROM (SELECT %1$I AS value FROM %2$s %3$s WHERE num_nonnulls(%1$I) = 1
            ORDER BY random() LIMIT $1) AS shuffled
    ), pairs AS MATERIALIZED (
      SELECT x.place, y.place AS other FROM generate_series(1, 10) AS step
      JOIN sample x ON true JOIN sample y ON y.place = x.place + step
    ), started AS MATERIALIZED (SELECT clock_timestamp() AS moment FROM sample LIMIT 1)
    SELECT array_agg(d) FILTER (WHERE d > '-Infinity' AND d < 'Infinity'),
           (SELECT count(*) FROM sample)
    FROM (SELECT (%4$s)::double precision AS d
          FROM (SELECT x.value AS a, y.value AS b, row_number() OVER () AS n
                FROM pairs JOIN sample x USING (place) JOIN sample y ON y.place = other) AS pair
          WHERE n <= 20 OR clock_timestamp() < (SELECT moment + interval '0.4 s' FROM started)
          OFFSET 0) AS measured
  $query$;
  column_name name;
  value_type regtype;
  expression text;
  pages double precision;
  distances double precision[];
  rows_found bigint := 0;
BEGIN
  IF tbl IS NULL OR col IS NULL THEN
    RAISE EXCEPTION 'the table and the column to profile cannot be NULL' USING
      ERRCODE = 'null_value_not_allowed';
  END IF;
  -- The column may be named as it is stored, or as a query would name it.
  SELECT attname, atttypid INTO column_name, value_type FROM pg_catalog.pg_attribute
  WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped
    AND (col = attname OR btrim(col) = '"' || replace(attname, '"', '""') || '"'
         OR lower(btrim(col)) = attname)
  ORDER BY col = attname DESC LIMIT 1;
  IF NOT FOUND THEN
    RAISE EXCEPTION 'column "%" of relation % does not exist', col, tbl USING
      ERRCODE = 'undefined_column';
  END IF;
  expression := @extschema@.metric_profile_expression(value_type, distance);
  BEGIN
    EXECUTE format('SELECT (%1$s)::double precision FROM (SELECT %2$I, %2$I FROM %3$s LIMIT 0) '
                   'AS pair (a, b)', expression, column_name, tbl);
  EXCEPTION WHEN undefined_function OR ambiguous_function OR cannot_coerce THEN
    RAISE EXCEPTION '% is not a distance between values of type %', distance, value_type USING
      ERRCODE = SQLSTATE, DETAIL = SQLERRM,
      HINT = 'Name a function or an operator that takes two of them and returns a number.';
  END;

  SELECT sum(pg_relation_size(part)) / current_setting('block_size')::integer INTO pages
  FROM (SELECT tbl UNION SELECT relid FROM pg_partition_tree(tbl)) AS parts (part);
  IF pages > sample_pages THEN
    EXECUTE format(query, column_name, tbl,
                   format('TABLESAMPLE SYSTEM (%s)', 100 * sample_pages / pages), expression)
      INTO distances, rows_found USING sample_rows;
  END IF;
  -- A small table, a view, or one in which NULLs or row security leave little.
  IF rows_found < sample_rows / 10 THEN
    EXECUTE format(query, column_name, tbl, '', expression)
      INTO distances, rows_found USING sample_rows;
  END IF;
  RETURN coalesce(distances, '{}');
END
$$;
COMMENT ON FUNCTION metric_profile_sample IS 'support for metric_profile';

CREATE FUNCTION metric_profile(
  tbl regclass, col text, distance text DEFAULT NULL,
  OUT pairs bigint,
  OUT mean double precision,
  OUT standard_deviation double precision,
  OUT intrinsic_dimension double precision,
  OUT outlook text
) LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
  SELECT pairs, mean, deviation, dimension,
    CASE
      WHEN pairs < 2 THEN 'unknown: too few rows have a distance'
      WHEN dimension IS NULL THEN 'flat: all sampled distances are equal, so few rows can be ruled out'
      WHEN dimension < 8 THEN 'easy: an index rules out nearly every row when the answers are far below the mean'
      WHEN dimension < 25 THEN 'moderate: an index rules out most rows, the more the nearer the answers'
      ELSE 'hard: the built-in classes still help; your own metric gains little but for near-duplicates'
    END
  FROM (SELECT count(*), avg(d), stddev_samp(d)
        FROM unnest(@extschema@.metric_profile_sample(tbl, col, distance)) AS d
       ) AS moments (pairs, mean, deviation),
    LATERAL (SELECT (mean / nullif(deviation, 0)) ^ 2 / 2) AS derived (dimension)
$$;
COMMENT ON FUNCTION metric_profile IS
  'the spread of distances between sampled rows, and how much an index will help';

CREATE FUNCTION metric_profile_histogram(tbl regclass, col text, distance text DEFAULT NULL)
RETURNS TABLE (low double precision, high double precision, pairs bigint, bar text)
LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
  WITH sample AS MATERIALIZED (
    SELECT d::numeric FROM unnest(@extschema@.metric_profile_sample(tbl, col, distance)) AS d
  ), range AS (
    SELECT coalesce(nullif(max(d) - min(d), 0), 1) / 24 AS step, bool_and(d = trunc(d)) AS whole
    FROM sample
  ), scale AS (
    -- The least round width that gives about 24 buckets at most.
    SELECT min(width) AS width
    FROM range, unnest('{1,2,5,10}'::numeric[]) AS digit,
      LATERAL (SELECT digit * ('1e' || floor(log(step)))::numeric) AS round_number (candidate),
      LATERAL (SELECT greatest(candidate, whole::integer)) AS allowed (width)
    WHERE width >= step
  ), counts AS (
    SELECT floor(d / width) AS bucket, count(*) AS pairs FROM sample, scale GROUP BY 1
  )
  SELECT (bucket * width)::double precision, ((bucket + 1) * width)::double precision,
    coalesce(pairs, 0),
    repeat('#', ceil(40.0 * coalesce(pairs, 0) / max(pairs) OVER ())::integer)
  FROM scale,
    generate_series((SELECT min(bucket) FROM counts), (SELECT max(bucket) FROM counts)) AS bucket
    LEFT JOIN counts USING (bucket)
  ORDER BY bucket
$$;
COMMENT ON FUNCTION metric_profile_histogram IS
  'how many sampled pairs of rows lie at each distance, from low up to but not including high';
