\getenv source PG_ABS_SRCDIR
\i :source/sql/include/same.sql
CREATE SCHEMA own;
SET search_path = own, public;

-- A plain SQL function, neither strict nor safe from inlining, whose acos is far from exact.
CREATE FUNCTION haversine(a point, b point) RETURNS float8 LANGUAGE sql IMMUTABLE AS $$
  SELECT 6371000 * acos(least(1, sind(a[1]) * sind(b[1]) + cosd(a[1]) * cosd(b[1]) * cosd(a[0] - b[0])))
$$;
SELECT metric_define('haversine_ops', 'haversine(point, point)');
CREATE TABLE places AS
SELECT point(2 + i * i % 997 / 1e4, 48 + i * 7 % 991 / 1e4) AS place FROM generate_series(1, 1000) AS i;
INSERT INTO places SELECT point(2.05 + i / 1e7, 48.05) FROM generate_series(1, 30) AS i;
INSERT INTO places VALUES (NULL);
CREATE INDEX places_index ON places USING metric (place haversine_ops);
INSERT INTO places VALUES ('(-70,-33)'), ('(139,35)');
SELECT ARRAY['(2.05,48.05)', '(2.050001,48.05)', '(0,0)', '(139,35.1)'] AS queries \gset
SELECT pg_temp.same('SELECT haversine(place, %1$s) FROM places ORDER BY 1 LIMIT 10', :'queries'::text[]);
SELECT pg_temp.same('SELECT place FROM places WHERE haversine(%s, place) <= 0.2', :'queries'::text[]) > 0 AS found;
SELECT count(*) FROM (SELECT FROM places ORDER BY haversine(place, '(2.02,48.07)') LIMIT 10) AS nearest;
SELECT distance_calls BETWEEN 10 AND 100 AS few_calls FROM metric_last_scan();
SELECT metric_index_check('places_index', true);

-- The index calls the function with its arguments in the query's order.
CREATE FUNCTION lopsided(a float8, b float8) RETURNS float8 LANGUAGE sql IMMUTABLE STRICT SET search_path = ''
  RETURN abs(a - b) + CASE WHEN a < b THEN 1e-9 ELSE 0 END;
SELECT metric_define('lopsided_ops', 'lopsided(float8, float8)');
CREATE TABLE numbers AS SELECT i::float8 AS n FROM generate_series(1, 200) AS i;
CREATE INDEX ON numbers USING metric (n lopsided_ops);
SELECT pg_temp.same('SELECT n FROM numbers WHERE lopsided(n, %s) <= 2', ARRAY[50]);
SELECT pg_temp.same('SELECT n FROM numbers WHERE lopsided(%s, n) <= 2', ARRAY[50]);
SELECT pg_temp.same('SELECT n FROM numbers ORDER BY lopsided(%s, n) LIMIT 2', ARRAY[50]);

-- Composite, domain and array types, with a field that the table keeps out of line.
CREATE TYPE item AS (size int, label text);
CREATE DOMAIN pair AS int[] CHECK (cardinality(VALUE) = 2);
CREATE FUNCTION item_gap(a item, b item) RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT
  AS 'BEGIN RETURN abs(a.size - b.size) + abs(length(a.label) - length(b.label)); END';
CREATE FUNCTION blocks(a pair, b pair) RETURNS real LANGUAGE sql IMMUTABLE STRICT
  RETURN (abs(a[1] - b[1]) + abs(a[2] - b[2])) / 3.0;
SELECT metric_define('own."Item; Ops"', 'item_gap(item, item)');
SELECT metric_define('Pair''s "ops"', 'blocks(pair, pair)', tolerance => 1e-6);
CREATE TABLE things (size int, label text, cell pair);
ALTER TABLE things ALTER label SET STORAGE EXTERNAL;
CREATE INDEX ON things USING metric ((ROW(size, label)::item) "Item; Ops");
CREATE INDEX ON things USING metric (cell "Pair's ""ops""") WITH (pivots = 3);
INSERT INTO things SELECT i % 50, repeat('x', CASE WHEN i % 100 = 0 THEN 9000 ELSE i % 7 END), ARRAY[i % 17, i % 23]
FROM generate_series(1, 300) AS i;
DELETE FROM things WHERE ctid = (SELECT min(ctid) FROM things WHERE length(label) > 7);
VACUUM things;
SELECT pg_temp.same('SELECT item_gap(ROW(size, label)::item, %1$s) FROM things ORDER BY 1 LIMIT 5',
                    ARRAY['(3,xx)', '(0,' || repeat('y', 9000) || ')']);
SELECT pg_temp.same('SELECT cell FROM things WHERE blocks(cell, %s) <= 1', ARRAY['{3,4}', '{16,22}']);
SELECT pivots FROM metric_index_info('things_cell_idx');
SELECT metric_index_check(indexrelid, true) FROM pg_index WHERE indrelid = 'things'::regclass;

-- What is no metric is refused, or served exactly once it says how far off it is.
CREATE FUNCTION squared(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE STRICT SET search_path = ''
  RETURN (a - b) * (a - b);
CREATE FUNCTION uphill(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE STRICT SET search_path = ''
  RETURN greatest(a - b, 0);
CREATE FUNCTION likeness(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE STRICT SET search_path = ''
  RETURN (a = b)::int;
SELECT metric_define(name || '_ops', (name || '(int, int)')::regprocedure)
FROM unnest('{squared,uphill,likeness}'::text[]) AS name;
SELECT metric_define('relaxed_ops', 'squared(int, int)', relaxation => 2);
CREATE TABLE integers AS SELECT n FROM generate_series(1, 3) AS n;
-- Which of the offending values is x depends on the sample's order.
CREATE FUNCTION refusal(command text, OUT message text, OUT detail text, OUT hint text)
LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE command;
EXCEPTION WHEN data_exception THEN
  GET STACKED DIAGNOSTICS message = MESSAGE_TEXT, detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
  detail := regexp_replace(detail, '([xy]) = ''[13]''', '\1 = 1 or 3', 'g');
END $$;
\pset format unaligned
\x on
SELECT * FROM refusal('CREATE INDEX ON integers USING metric (n squared_ops)');
SELECT * FROM refusal('CREATE INDEX ON integers USING metric (n uphill_ops) WHERE n <> 2');
SELECT * FROM refusal('CREATE INDEX ON integers USING metric (n likeness_ops) WHERE n <> 2');
\x off
\pset format aligned
INSERT INTO integers SELECT generate_series(4, 500);
CREATE INDEX ON integers USING metric (n relaxed_ops);
SELECT pg_temp.same('SELECT n FROM integers WHERE squared(n, %s) <= 25', ARRAY[-3, 100, 250]);

-- A role that may only insert is not shown other rows.
CREATE ROLE regress_writer;
GRANT USAGE ON SCHEMA own TO regress_writer;
CREATE TABLE secrets (n int);
CREATE INDEX ON secrets USING metric (n likeness_ops);
GRANT INSERT ON secrets TO regress_writer;
SET ROLE regress_writer;
INSERT INTO secrets SELECT generate_series(1, 100);
SELECT metric_define('mine_ops', 'squared(int, int)');
RESET ROLE;
-- Nor is one that row security restricts.
GRANT SELECT ON secrets TO regress_writer;
ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;
CREATE POLICY positive ON secrets USING (n > 0);
SET ROLE regress_writer;
INSERT INTO secrets SELECT generate_series(1, 100);
RESET ROLE;

-- A function that fails leaves the index whole.
CREATE FUNCTION fussy(a int, b int) RETURNS float8 LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = '' AS $$
BEGIN
  CASE least(a, b)
    WHEN -1 THEN RETURN NULL;
    WHEN -2 THEN RETURN 'NaN';
    WHEN -3 THEN RETURN -1;
    WHEN -4 THEN RAISE 'no such value';
    WHEN -5 THEN PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(10);
    WHEN -6 THEN RETURN 0;
    ELSE RETURN abs(a - b);
  END CASE;
END $$;
SELECT metric_define('fussy_ops', 'fussy(int, int)');
CREATE INDEX fussy_index ON integers USING metric (n fussy_ops);
\set VERBOSITY terse
INSERT INTO integers VALUES (-1);
INSERT INTO integers VALUES (-2);
INSERT INTO integers VALUES (-3);
INSERT INTO integers VALUES (-4);
INSERT INTO integers VALUES (-5);
-- No sample could show that this value is at 0 from all the others.
SELECT n FROM integers ORDER BY fussy(n, -6) LIMIT 3;
\set VERBOSITY default
SELECT metric_index_check('fussy_index', true);
SELECT pg_temp.same('SELECT fussy(n, %1$s) FROM integers ORDER BY 1 LIMIT 7', ARRAY[0, 77]);

-- Definitions that cannot work.
CREATE FUNCTION wobbly(a int, b int) RETURNS int LANGUAGE sql RETURN 0;
CREATE FUNCTION decimal_gap(a int, b int) RETURNS numeric LANGUAGE sql IMMUTABLE RETURN 0;
SELECT metric_define('x', 'wobbly(int, int)');
SELECT metric_define('x', 'decimal_gap(int, int)');
SELECT metric_define('x', 'left(text, int)');
SELECT metric_define('x', 'squared(int, int)', relaxation => 0.5);
SELECT metric_define('x', 'squared(int, int)', tolerance => 'NaN');
SELECT metric_define('', 'squared(int, int)');
SELECT metric_define(NULL, 'squared(int, int)');
SELECT metric_define('Squared_Ops', 'squared(int, int)');
SELECT metric_define('squared_ops', 'squared(int, int)', if_not_exists => true);

-- The plain route.
CREATE OPERATOR CLASS plain_ops FOR TYPE point USING metric AS FUNCTION 1 (point, point) point_distance(point, point);
CREATE INDEX ON places USING metric (place plain_ops);
SELECT pg_temp.same('SELECT place <-> %1$s::point FROM places ORDER BY 1 LIMIT 10', :'queries'::text[]);

-- Nothing outlives the function.
SET client_min_messages = warning;
DROP FUNCTION squared CASCADE;
SELECT (SELECT count(*) FROM pg_opfamily WHERE opfname IN ('squared_ops', 'relaxed_ops')) AS families,
       (SELECT count(*) FROM pg_proc WHERE proname LIKE 'relaxed%') AS functions;
DROP SCHEMA own CASCADE;
DROP ROLE regress_writer;
