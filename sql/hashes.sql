\getenv source PG_ABS_SRCDIR
\i :source/sql/include/same.sql

SELECT 5::bigint <^> 6 AS hash, -1 <^> 0::bigint AS negative, B'10110' <^> B'00111' AS bits,
       '\xff00'::bytea <^> '\x0f01' AS bytes, B'' <^> B'' AS empty;
SELECT B'1100' <&> B'0110' AS tanimoto, B'000' <&> B'000' AS no_bits, B'000' <&> B'010' AS one_side;
SELECT B'101' <^> B'1010';
SELECT B'101' <&> B'1010';
SELECT '\x01'::bytea <^> '\x0102';

SELECT t, metric_hash64(t) FROM unnest(ARRAY['ffffffffffffffff', '8000000000000000', ' 0xFF ', '\x0a', '10']) AS t;
SELECT n, metric_hash64(n) FROM unnest('{18446744073709551615,9223372036854775808,-1,10.00}'::numeric[]) AS n;
SELECT metric_hash64('18446744073709551615');
SELECT metric_hash64('');
SELECT metric_hash64('-1');
SELECT metric_hash64(18446744073709551616);
SELECT metric_hash64(1.5);
SELECT metric_hash64('NaN'::numeric);

CREATE TABLE hashes AS
SELECT hash, (hash::bit(64) || (hash >> 7)::bit(37))::bit(101) AS bits,
       decode(repeat(md5((i % 40)::text), 20), 'hex') || int8send(hash) AS bytes
FROM generate_series(1, 2000) AS i,
     LATERAL (SELECT metric_hash64(left(md5((i % 40)::text), 16)) # i) AS made (hash);
INSERT INTO hashes (hash, bits) VALUES (0, 0::bit(101)), (-1, ~0::bit(101)),
  (-9223372036854775808, NULL), (9223372036854775807, NULL), (NULL, NULL);
CREATE INDEX ON hashes USING metric (hash);
CREATE INDEX ON hashes USING metric (bits);
CREATE INDEX ON hashes USING metric (bits varbit_jaccard_ops);
CREATE INDEX ON hashes USING metric (bytes);
SELECT array_agg(hash) AS hashes, array_agg(bits) FILTER (WHERE bits IS NOT NULL) AS bits,
       array_agg(bytes) FILTER (WHERE bytes IS NOT NULL) AS bytes
FROM hashes WHERE hash % 500 = 0 OR hash IN (-1, -9223372036854775808, 9223372036854775807) \gset
SELECT pg_temp.same('SELECT hash FROM hashes WHERE hash <^> %s <= 0', :'hashes'::bigint[]);
SELECT pg_temp.same('SELECT hash FROM hashes WHERE hash <^> %s <= 4', :'hashes'::bigint[]);
SELECT pg_temp.same('SELECT hash <^> %1$s FROM hashes ORDER BY 1 LIMIT 70', :'hashes'::bigint[]);
SELECT pg_temp.same('SELECT bits FROM hashes WHERE bits <^> %s <= 5', :'bits'::varbit[]);
SELECT pg_temp.same('SELECT bits FROM hashes WHERE bits <&> %s <= 0.1', :'bits'::varbit[]);
SELECT pg_temp.same('SELECT bits <&> %1$s FROM hashes ORDER BY 1 LIMIT 70', :'bits'::varbit[]);
SELECT pg_temp.same('SELECT bytes <^> %1$s FROM hashes ORDER BY 1 LIMIT 70', :'bytes'::bytea[]);
INSERT INTO hashes (bytes) VALUES ('\x01');
INSERT INTO hashes (bytes) VALUES ('');
SELECT metric_index_check(indexrelid, true) FROM pg_index WHERE indrelid = 'hashes'::regclass;

-- No bits is a length like any other.
TRUNCATE hashes;
INSERT INTO hashes (bytes) VALUES ('');
SELECT pg_temp.same('SELECT bytes FROM hashes WHERE bytes <^> %s <= 0', ARRAY[''::bytea]);
INSERT INTO hashes (bytes) VALUES ('\x01');
DROP TABLE hashes;
