-- The distances between arrays as vectors, and their errors.

SELECT a <-> b AS l2, a <=> b AS cosine, a <#> b AS ip, a <+> b AS l1, metric_linf(a, b) AS linf
FROM (VALUES ('{3,4}'::real[], '{0,4}'::real[]), ('{1,0}', '{0,1}'), ('{1,1}', '{-2,-2}'),
             ('{0,0}', '{3,4}'), ('{3,4}', NULL)) AS pairs (a, b);
SELECT metric_intersection_distance('{0.5,0.25,0.25}'::real[], '{0.25,0.75,0}');

-- No way of writing a query needs a cast.
SELECT v <-> '{0,0}' AS literal, v <-> ARRAY[0, 0] AS ints, v <-> ARRAY[0.0, 0.0] AS numerics,
       v <-> ARRAY[0, 0]::float8[] AS doubles, '{0,0}' <-> v AS commuted,
       v <-> '[5:6]={0,0}' AS shifted, v::float8[] <-> ARRAY[0, 0]::smallint[] AS smallints
FROM (VALUES ('{3,4}'::real[])) AS t (v);
SELECT metric_l2('{3,4}', '{0,0}') AS literals, ARRAY[3, 4] <-> ARRAY[0, 0] AS ints,
       ARRAY[3, 4]::bigint[] <-> ARRAY[0, 0] AS bigints, ARRAY[0.75, 1] <-> ARRAY[0, 0] AS numerics;

-- Elements are rounded to real, and sums neither overflow nor vanish.
SELECT '{0.1}'::real[] <-> '{0.1}'::float8[] AS rounded, '{1e-300}'::float8[] <-> '{0}' AS tiny,
       '{3e38,3e38}'::real[] <-> '{-3e38,-3e38}' AS far, '{1e-45}'::real[] <=> '{-1e-45}' AS cosine;

-- A real[] column is not widened to meet a query of doubles.
CREATE TEMP TABLE points (v real[]);
EXPLAIN (VERBOSE, COSTS OFF) SELECT v <=> '{1,2}'::float8[], v <=> '{1,2}' FROM points;

SELECT v <-> metric_subspace('{0,9,0}', ARRAY[1, 3]) AS subspace,
       metric_subspace(v, '{2,2}') <-> ARRAY[9, 5, 9] AS repeated,
       v <-> metric_weighted(ARRAY[0, 0, 0], ARRAY[4, 0, 4.0]) AS weighted,
       v <-> metric_weighted(v, NULL) AS no_weights
FROM (VALUES ('{3,7,4}'::real[])) AS t (v);
SELECT metric_subspace('{1,2,3}', '{3}');

CREATE FUNCTION pg_temp.outcome(expression text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE 'SELECT ' || expression;
  RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;
\pset format unaligned
SELECT expression, pg_temp.outcome(expression) FROM (VALUES
  ($$ARRAY[1, 2] <-> ARRAY[1, 2, 3]$$),
  ($$'{}'::real[] <=> '{}'$$),
  ($$'{{1},{2}}'::real[] <#> '{1,2}'$$),
  ($$ARRAY[1, NULL] <+> ARRAY[1, 2]$$),
  ($$metric_linf('{1,NaN}'::real[], '{1,2}')$$),
  ($$'{1,2}'::float8[] <-> '{1,-Infinity}'$$),
  ($$'{1,2}'::float8[] <-> '{1,1e39}'$$),
  ($$metric_l2('{1,two}', '{1,2}')$$),
  ($$ARRAY[true] <-> ARRAY[false]$$),
  ($$array_fill(1, '{16000}') <-> array_fill(2, '{16000}')$$),
  ($$array_fill(1, '{16001}') <-> array_fill(2, '{16001}')$$),
  ($$metric_subspace('{1,2}', '{0}')$$),
  ($$metric_subspace('{1,2}', '{1,3}')$$),
  ($$metric_subspace('{1,2}', '{}')$$),
  ($$metric_subspace('{1,2}', '{NULL}')$$),
  ($$metric_weighted('{1,2}', '{1,-1}')$$),
  ($$metric_weighted('{1,2}', '{1,NaN}')$$),
  ($$metric_weighted('{1,2}', '{1,NULL}')$$),
  ($$metric_weighted('{1,2}', '{1,1e39}')$$),
  ($$metric_weighted('{1,2}', '{1}')$$),
  ($$ARRAY[1] <-> metric_weighted('{1,2}', '{1,1}')$$),
  ($$ARRAY[1] <-> ROW('{1}', '{-1}')::metric_weighted_query$$),
  ($$ARRAY[1] <-> ROW('{1}', NULL)::metric_weighted_query$$)) AS cases (expression);
