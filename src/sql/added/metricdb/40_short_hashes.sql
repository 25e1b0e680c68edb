-- Hamming distances between 32-bit and 16-bit hashes. Their classes are not the default ones, so
-- that an integer filter column that is put last by mistake is still refused.

CREATE FUNCTION metric_hamming(integer, integer) RETURNS integer
  AS 'MODULE_PATHNAME', 'metricdb_int4_hamming'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1;
COMMENT ON FUNCTION metric_hamming(integer, integer) IS
  'number of bits that differ';

CREATE OPERATOR <^> (
  FUNCTION = metric_hamming, LEFTARG = integer, RIGHTARG = integer,
  COMMUTATOR = <^>);
COMMENT ON OPERATOR <^> (integer, integer) IS 'Hamming distance';

CREATE FUNCTION metric_int4_hamming_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_int4_hamming_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_int4_hamming_class(internal) IS 'support for int4_hamming_ops';

CREATE OPERATOR CLASS int4_hamming_ops FOR TYPE integer USING metric AS
  FUNCTION 1 (integer, integer) metric_hamming(integer, integer),
  FUNCTION 2 (integer, integer) metric_int4_hamming_class(internal);
COMMENT ON OPERATOR CLASS int4_hamming_ops USING metric IS 'Hamming distance';
COMMENT ON OPERATOR FAMILY int4_hamming_ops USING metric IS 'Hamming distance';

CREATE FUNCTION metric_hamming(smallint, smallint) RETURNS integer
  AS 'MODULE_PATHNAME', 'metricdb_int2_hamming'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1;
COMMENT ON FUNCTION metric_hamming(smallint, smallint) IS
  'number of bits that differ';

CREATE OPERATOR <^> (
  FUNCTION = metric_hamming, LEFTARG = smallint, RIGHTARG = smallint,
  COMMUTATOR = <^>);
COMMENT ON OPERATOR <^> (smallint, smallint) IS 'Hamming distance';

-- A number in a query is an integer, so without this `hash <^> 5` would widen a smallint hash.
CREATE FUNCTION metric_hamming(smallint, integer) RETURNS integer
  AS 'MODULE_PATHNAME', 'metricdb_int24_hamming'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1;
COMMENT ON FUNCTION metric_hamming(smallint, integer) IS
  'number of bits that differ';

CREATE OPERATOR <^> (
  FUNCTION = metric_hamming, LEFTARG = smallint, RIGHTARG = integer);
COMMENT ON OPERATOR <^> (smallint, integer) IS 'Hamming distance';

CREATE FUNCTION metric_int2_hamming_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_int2_hamming_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_int2_hamming_class(internal) IS 'support for int2_hamming_ops';

CREATE OPERATOR CLASS int2_hamming_ops FOR TYPE smallint USING metric AS
  FUNCTION 1 (smallint, smallint) metric_hamming(smallint, smallint),
  FUNCTION 1 (smallint, integer) metric_hamming(smallint, integer),
  FUNCTION 2 (smallint, smallint) metric_int2_hamming_class(internal);
COMMENT ON OPERATOR CLASS int2_hamming_ops USING metric IS 'Hamming distance';
COMMENT ON OPERATOR FAMILY int2_hamming_ops USING metric IS 'Hamming distance';
