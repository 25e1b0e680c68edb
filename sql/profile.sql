SELECT setseed(0.5);
CREATE TABLE cube AS
SELECT ARRAY(SELECT random() FROM generate_series(1, 16) WHERE i > 0)::real[] AS v
FROM generate_series(1, 2000) AS i;
SELECT intrinsic_dimension / 16 BETWEEN 1 AND 1.5 AS as_the_theory_says, outlook FROM metric_profile('cube', 'v');
SELECT mean BETWEEN 5 AND 5.7 AS manhattan FROM metric_profile('cube', 'v', '<+>');

-- With so few rows every pair is measured.
CREATE TABLE few ("The Word" text, place point);
SELECT * FROM metric_profile('few', 'The Word');
SELECT * FROM metric_profile_histogram('few', 'The Word');
INSERT INTO few VALUES ('ab', '(0,0)'), ('ba', '(0,0.3)'), ('abc', '(0.4,0)'), ('abcdefg', NULL), (NULL, NULL);
SELECT distance, pairs, round(mean::numeric, 3) AS mean, round(intrinsic_dimension::numeric, 3) AS dimension
FROM unnest(ARRAY[NULL, '<~~>', ' public.<~~> ', 'METRIC_DAMERAU', 'public.metric_damerau(text, text)']) AS distance,
     metric_profile('few', '"The Word"', distance);
SELECT * FROM metric_profile_histogram('few', 'The Word');
SELECT * FROM metric_profile_histogram('few', 'PLACE', '<->') WHERE pairs > 0;
CREATE VIEW alike AS SELECT 'a' AS word FROM few;
SELECT * FROM metric_profile('alike', 'word');

\set SHOW_CONTEXT never
SELECT * FROM metric_profile('few', 'place', 'cosine');
\set VERBOSITY sqlstate
SELECT * FROM metric_profile('few', 'place');
SELECT * FROM metric_profile('few', 'nothing');
SELECT * FROM metric_profile('few', 'place', 'nothing');
SELECT * FROM metric_profile('few', 'place', 'length(a); DROP TABLE few; --');
SELECT * FROM metric_profile('few', 'place', '--');

CREATE ROLE regress_reader;
SET ROLE regress_reader;
SELECT * FROM metric_profile('few', 'The Word');
RESET ROLE;
GRANT SELECT ON few TO regress_reader;
ALTER TABLE few ENABLE ROW LEVEL SECURITY;
CREATE POLICY short ON few USING (length("The Word") = 2);
SET ROLE regress_reader;
SELECT pairs, mean FROM metric_profile('few', 'The Word');
RESET ROLE;
DROP VIEW alike;
DROP TABLE cube, few;
DROP ROLE regress_reader;
