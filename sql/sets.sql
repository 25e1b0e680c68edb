\getenv source PG_ABS_SRCDIR
\i :source/sql/include/same.sql

SELECT a, b, a <&> b AS distance
FROM (VALUES ('{1,2,3}'::int[], '{2,3,4}'::int[]), ('{1,1,2}', '{2,1}'), ('{}', '{}'), ('{}', '{0}'),
             ('{NULL}', '{}'), ('{1,NULL,-1}', '{-1}'), ('{{1,2},{3,4}}', '{4}'),
             ('{1,2,3,4,5,6,7}', '{1,2,3,4,5,6,7,8,9,10}')) AS pairs (a, b);
SELECT '{-1,2}'::smallint[] <&> '{-1,9223372036854775807}'::bigint[] AS widths,
       '{a,"",NULL,bb}'::varchar[] <&> ARRAY['', 'A', 'bb'] AS texts;
SELECT '{1.5}'::real[] <&> '{1.5}';
SELECT '{t}'::boolean[] <&> '{t}';

-- Three tokens are in most sets. Some sets are empty or repeat a token.
CREATE DOMAIN tag AS text;
CREATE TABLE sets AS
SELECT numbers, numbers::text[]::tag[] AS tags, numbers::numeric[] AS decimals
FROM generate_series(1, 2000) AS i,
     LATERAL (SELECT ARRAY(SELECT CASE WHEN j <= 3 THEN j ELSE (i * j * j) % 211 - 50 END
                           FROM generate_series(i % 3, i % 14) AS j)) AS made (numbers);
INSERT INTO sets (numbers, tags) VALUES (NULL, NULL), ('{NULL}', '{NULL}'), ('{-2147483648,2147483647}', '{""}');
CREATE INDEX ON sets USING metric (numbers);
CREATE INDEX ON sets USING metric (tags);
CREATE INDEX ON sets USING metric (decimals);
INSERT INTO sets (numbers, tags) SELECT array_agg(i), array_agg(i::text) FROM generate_series(1, 5000) AS i;
SELECT ARRAY['{}', '{1,2,3}', '{1,2,3,14,50,94}', '{1000}', '{-2147483648,2147483647}', '{NULL,2,2}'] AS queries \gset
SELECT pg_temp.same('SELECT numbers FROM sets WHERE numbers <&> %s <= 0', :'queries'::text[]);
SELECT pg_temp.same('SELECT numbers FROM sets WHERE numbers <&> %s <= 0.5', :'queries'::text[]);
SELECT pg_temp.same('SELECT numbers <&> %1$s::bigint[] FROM sets ORDER BY 1 LIMIT 20', :'queries'::text[]);
SELECT pg_temp.same('SELECT tags <&> %1$s FROM sets ORDER BY 1 LIMIT 20', :'queries'::text[]);
SELECT metric_index_check(indexrelid, true) FROM pg_index WHERE indrelid = 'sets'::regclass;
DROP TABLE sets;
DROP DOMAIN tag;
