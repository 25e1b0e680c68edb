\getenv source PG_ABS_SRCDIR
\i :source/sql/include/same.sql

SELECT a, b, a <~~> b AS levenshtein, metric_damerau(a, b) AS damerau
FROM (VALUES ('kitten', 'sitting'), ('recieve', 'receive'), ('ca', 'abc'), ('', 'abc'), ('', ''),
             ('żółć', 'zolc'), ('a', 'A'), ('a', NULL)) AS pairs (a, b);
SELECT repeat('ab', 2000) <~~> repeat('ba', 2000) AS shifted, '😀😁' <~~> '😀' AS emoji;
SELECT repeat('a', 1048576) <~~> 'a' AS at_the_limit;
SELECT repeat('a', 1048577) <~~> 'a';

SELECT t, metric_fold(t) FROM unnest(ARRAY['Crème BRÛLÉE', 'Łódź', 'Straße', 'İstanbul', 'ﬁn²',
  'ΟΔΌΣ', 'O’Brien', '', NULL]) AS t;
SELECT metric_fold(U&'e\0301') = metric_fold(U&'\00C9') AS forms,
       metric_fold(U&'\FEFFa\00ADb\200B') = 'ab' AS invisibles,
       metric_fold(U&'\201Ca\2011b\2013c\02BCd\201D') = '"a-b-c''d"' AS punctuation,
       metric_fold(U&'\304B\3099') = U&'\304C' AS voicing_stays,
       metric_fold(U&'\0915\093F') = U&'\0915\093F' AS vowel_stays,
       metric_fold(U&'\1112\1161\11AB') = U&'\D55C' AS hangul_composes;
-- The results are those of Unicode 15.0 with any utf8proc. Later ones would fold these.
SELECT t = metric_fold(t) AS stays
FROM unnest(ARRAY[U&'\A7CB', U&'\+01CCD6', U&'a\1ACF', U&'\+010D50', U&'\AC00\11A7']) t;
SELECT md5(string_agg(metric_fold(chr(point)), '' ORDER BY point))
FROM generate_series(128, 196607) point WHERE point NOT BETWEEN 55296 AND 57343;

-- Short names, tiny strings, and a few values far longer than the rest.
CREATE TABLE names (name varchar);
INSERT INTO names SELECT translate(left(md5(i::text), 3 + i % 8), '0123', 'żé語o')
FROM generate_series(1, 3000) AS i;
INSERT INTO names VALUES (''), ('a'), ('?'), ('??'), ('😀'), ('😀!'), (NULL);
CREATE INDEX names_levenshtein ON names USING metric (name);
CREATE INDEX names_damerau ON names USING metric (name text_damerau_ops);
CREATE INDEX names_folded ON names USING metric (metric_fold(name));
INSERT INTO names SELECT left(repeat(md5(n::text), 700), n) FROM unnest('{256,2000,20000}'::int[]) AS n;
SELECT ARRAY['', 'a', '???', '😀', 'c4ca', 'CÉ8że', repeat(md5('256'), 8) || 'x'] AS queries \gset
SELECT pg_temp.same('SELECT name FROM names WHERE name <~~> %s <= 2', :'queries'::text[]);
SELECT pg_temp.same('SELECT name <~~> %1$s FROM names ORDER BY 1 LIMIT 10', :'queries'::text[]);
SELECT pg_temp.same('SELECT name FROM names WHERE metric_damerau(%s, name) < 3', :'queries'::text[]);
SELECT pg_temp.same('SELECT metric_damerau(name, %1$s) FROM names ORDER BY 1 LIMIT 10', :'queries'::text[]);
SELECT pg_temp.same('SELECT name FROM names WHERE metric_fold(name) <~~> metric_fold(%s) <= 2', :'queries'::text[]);
SELECT pg_temp.same('SELECT name FROM names WHERE name <~~> %s <= 0',
                    ARRAY(SELECT name FROM names WHERE length(name) NOT BETWEEN 3 AND 10));
INSERT INTO names VALUES (repeat('a', 1048577));
SELECT metric_index_check('names_levenshtein', true), metric_index_check('names_damerau', true);
DROP TABLE names;

-- Long strings in families get pivots.
CREATE TABLE genes AS
SELECT overlay(translate((SELECT string_agg(md5(i % 12 || '-' || part), '') FROM generate_series(1, 8) AS part),
                         '0123456789bdef', 'acgtacgtgtgtac')
               PLACING repeat('t', i % 5) FROM 1 + i % 250 FOR i % 3) AS gene
FROM generate_series(1, 600) AS i;
CREATE INDEX genes_index ON genes USING metric (gene);
SELECT sketch, pivots FROM metric_index_info('genes_index');
SELECT ARRAY(SELECT 'g' || gene FROM genes LIMIT 4) || ARRAY['', repeat('acgt', 200)] AS queries \gset
SELECT pg_temp.same('SELECT gene FROM genes WHERE gene <~~> %s <= 4', :'queries'::text[]);
SELECT pg_temp.same('SELECT gene <~~> %1$s FROM genes ORDER BY 1 LIMIT 60', :'queries'::text[]);
SELECT metric_index_check('genes_index', true);
DROP TABLE genes;
