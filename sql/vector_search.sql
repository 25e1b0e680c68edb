-- The classes for arrays as vectors, against a sequential scan.

-- Whether the index ran and gave the same rows, and how many there were.
CREATE FUNCTION pg_temp.compare(query text, OUT same boolean, OUT indexed boolean, OUT count int)
LANGUAGE plpgsql AS $$
DECLARE
  gather text := format('SELECT array_agg(found::text) FROM (%s) AS found', query);
  expected text[];
  actual text[];
  plan json;
BEGIN
  SET LOCAL enable_seqscan = on; SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off;
  EXECUTE gather INTO expected;
  SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = on; SET LOCAL enable_bitmapscan = on;
  EXECUTE gather INTO actual;
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || gather INTO plan;
  same := actual IS NOT DISTINCT FROM expected;
  indexed := plan::text LIKE '%"Index Name"%';
  count := cardinality(actual);
END
$$;

-- Three smooth waves in 40 dimensions, with a little noise.
CREATE FUNCTION pg_temp.wave(n int) RETURNS real[] LANGUAGE sql IMMUTABLE AS $$
  SELECT array_agg(sin(n) * sin(i) + cos(n * 3.7) * cos(i / 3.0::float8) + sin(n * 0.13)
                   + hashint4(n * 64 + i) / 2e10::float8)::real[]
  FROM generate_series(1, 40) AS i
$$;
CREATE TEMP TABLE vectors AS SELECT n, pg_temp.wave(n) AS v FROM generate_series(1, 1500) AS n;
INSERT INTO vectors VALUES (-1, NULL), (-2, array_fill(0, '{40}')), (-3, array_fill(3e38, '{40}')),
  (-4, array_fill(-1e-45, '{40}')), (-5, pg_temp.wave(7));

CREATE FUNCTION pg_temp.try(class text, distance text, splits int DEFAULT NULL)
RETURNS TABLE (nearest text, within text, everything text, prunes boolean)
LANGUAGE plpgsql AS $$
DECLARE
  radius float8;
BEGIN
  EXECUTE format('CREATE INDEX vectors_index ON vectors USING metric (v %s) %s', class,
                 'WITH (splits = ' || splits || ')');
  distance := replace(distance, 'Q', 'pg_temp.wave(2000)');
  EXECUTE format('SELECT %s FROM vectors ORDER BY 1 OFFSET 19 LIMIT 1', distance) INTO radius;
  nearest := pg_temp.compare(format('SELECT %s FROM vectors ORDER BY 1 LIMIT 10', distance));
  prunes := (metric_last_scan()).distance_calls < 150;
  within := pg_temp.compare(format('SELECT n FROM vectors WHERE %s <= %L ORDER BY n', distance, radius));
  everything := pg_temp.compare(format('SELECT %s FROM vectors ORDER BY 1', distance));
  DROP INDEX vectors_index;
  RETURN NEXT;
END
$$;

SELECT class, try.* FROM (VALUES
  ('', 'v <-> Q'),
  ('beyond_l2_ops', 'metric_l2(Q::float8[], v)'),
  ('beyond_cosine_ops', 'v <=> Q'),
  ('beyond_ip_ops', 'v <#> Q'),
  ('beyond_l1_ops', 'v <+> Q'),
  ('beyond_linf_ops', 'metric_linf(v, Q)'),
  ('beyond_intersection_ops', 'metric_intersection_distance(v, Q)'),
  ('beyond_subspace_ops', 'v <-> Q'),
  ('beyond_subspace_ops', 'v <-> metric_subspace(Q, ARRAY[2, 19, 40])'),
  ('beyond_subspace_ops', $$metric_weighted(Q, array_fill(9, '{20}') || array_fill(1, '{20}')) <-> v$$)
) AS cases (class, distance), pg_temp.try(class, distance) AS try;

SELECT splits, nearest, within, everything
FROM unnest('{1,2,4,8}'::int[]) AS splits, pg_temp.try('beyond_l2_ops', 'v <-> Q', splits);

-- Under cosine, zero vectors are at NaN: after the numbers and before NULL.
CREATE INDEX vectors_index ON vectors USING metric (v beyond_cosine_ops);
SELECT * FROM pg_temp.compare($$SELECT v <=> array_fill(0, '{40}') FROM vectors ORDER BY 1$$);
SET enable_seqscan = off;
SELECT n, v <=> pg_temp.wave(1) AS distance FROM vectors ORDER BY 2 OFFSET 1503;

-- Bad keys and queries are refused, and the index stays whole.
INSERT INTO vectors VALUES (0, '{1,2}');
INSERT INTO vectors VALUES (0, '{}');
INSERT INTO vectors VALUES (0, array_fill('NaN'::real, '{40}'));
SELECT n FROM vectors ORDER BY v <=> '{1,2}' LIMIT 1;
SELECT n FROM vectors ORDER BY v <=> array_fill('NaN'::real, '{40}') LIMIT 1;
SELECT metric_index_check('vectors_index', true);
RESET enable_seqscan;

-- Which columns can be indexed as vectors.
CREATE DOMAIN pg_temp.embedding AS real[];
CREATE TEMP TABLE kinds (d float8[], e pg_temp.embedding, i int[], n numeric[], t text[]);
INSERT INTO kinds VALUES ('{0.1,2}', '{0.1,2}', '{1,2}', '{1,2}', '{1,2}');
CREATE INDEX ON kinds USING metric (d);
CREATE INDEX ON kinds USING metric (e);
CREATE INDEX ON kinds USING metric (i beyond_l1_ops);
CREATE INDEX ON kinds USING metric ((n::real[]) beyond_l1_ops);
CREATE INDEX ON kinds USING metric ((i::real[]) beyond_ip_ops);
CREATE INDEX ON kinds USING metric (n beyond_l1_ops);
CREATE INDEX ON kinds USING metric (t beyond_l2_ops);
SELECT distance, compare.*
FROM unnest(ARRAY['d <-> ARRAY[0.1, 2]', 'e <-> ARRAY[0.1, 2]::float8[]', 'i <+> ARRAY[0.5, 2]',
                  'i <+> ARRAY[0.5, 2]::float8[]', 'i <+> ARRAY[0.5, 2]::real[]',
                  'n::real[] <+> ARRAY[1, 1]', 'i::real[] <#> ARRAY[1, 1]']) AS distance,
     pg_temp.compare(format('SELECT %s FROM kinds ORDER BY 1', distance)) AS compare;
