-- Hamming and Jaccard distances.

CREATE FUNCTION metric_hamming(bigint, bigint) RETURNS integer
  AS 'MODULE_PATHNAME', 'metricdb_int8_hamming'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1;
COMMENT ON FUNCTION metric_hamming(bigint, bigint) IS
  'number of bits that differ';

CREATE OPERATOR <^> (
  FUNCTION = metric_hamming, LEFTARG = bigint, RIGHTARG = bigint,
  COMMUTATOR = <^>);
COMMENT ON OPERATOR <^> (bigint, bigint) IS 'Hamming distance';

CREATE FUNCTION metric_int8_hamming_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_int8_hamming_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_int8_hamming_class(internal) IS 'support for int8_hamming_ops';

CREATE OPERATOR CLASS int8_hamming_ops DEFAULT FOR TYPE bigint USING metric AS
  OPERATOR 1 pg_catalog.=,
  FUNCTION 1 (bigint, bigint) metric_hamming(bigint, bigint),
  FUNCTION 2 (bigint, bigint) metric_int8_hamming_class(internal);
COMMENT ON OPERATOR CLASS int8_hamming_ops USING metric IS 'Hamming distance, or =';
COMMENT ON OPERATOR FAMILY int8_hamming_ops USING metric IS 'Hamming distance, or =';

CREATE FUNCTION metric_hamming(varbit, varbit) RETURNS integer
  AS 'MODULE_PATHNAME', 'metricdb_varbit_hamming'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION metric_hamming(varbit, varbit) IS
  'number of bits that differ';

CREATE OPERATOR <^> (
  FUNCTION = metric_hamming, LEFTARG = varbit, RIGHTARG = varbit,
  COMMUTATOR = <^>);
COMMENT ON OPERATOR <^> (varbit, varbit) IS 'Hamming distance';

CREATE FUNCTION metric_varbit_hamming_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_varbit_hamming_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_varbit_hamming_class(internal) IS 'support for varbit_hamming_ops';

CREATE OPERATOR CLASS varbit_hamming_ops DEFAULT FOR TYPE varbit USING metric AS
  FUNCTION 1 (varbit, varbit) metric_hamming(varbit, varbit),
  FUNCTION 2 (varbit, varbit) metric_varbit_hamming_class(internal);
COMMENT ON OPERATOR CLASS varbit_hamming_ops USING metric IS 'Hamming distance';
COMMENT ON OPERATOR FAMILY varbit_hamming_ops USING metric IS 'Hamming distance';

CREATE FUNCTION metric_hamming(bytea, bytea) RETURNS integer
  AS 'MODULE_PATHNAME', 'metricdb_bytea_hamming'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION metric_hamming(bytea, bytea) IS
  'number of bits that differ';

CREATE OPERATOR <^> (
  FUNCTION = metric_hamming, LEFTARG = bytea, RIGHTARG = bytea,
  COMMUTATOR = <^>);
COMMENT ON OPERATOR <^> (bytea, bytea) IS 'Hamming distance';

CREATE FUNCTION metric_bytea_hamming_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_bytea_hamming_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_bytea_hamming_class(internal) IS 'support for bytea_hamming_ops';

CREATE OPERATOR CLASS bytea_hamming_ops DEFAULT FOR TYPE bytea USING metric AS
  FUNCTION 1 (bytea, bytea) metric_hamming(bytea, bytea),
  FUNCTION 2 (bytea, bytea) metric_bytea_hamming_class(internal);
COMMENT ON OPERATOR CLASS bytea_hamming_ops USING metric IS 'Hamming distance';
COMMENT ON OPERATOR FAMILY bytea_hamming_ops USING metric IS 'Hamming distance';

CREATE FUNCTION metric_hash64(numeric) RETURNS bigint
  AS 'MODULE_PATHNAME', 'metricdb_hash64_numeric'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION metric_hash64(numeric) IS
  'an unsigned 64-bit hash as the bigint with the same bits';

CREATE FUNCTION metric_hash64(text) RETURNS bigint
  AS 'MODULE_PATHNAME', 'metricdb_hash64_text'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION metric_hash64(text) IS
  'a hexadecimal 64-bit hash as the bigint with the same bits';

CREATE FUNCTION metric_jaccard(varbit, varbit) RETURNS double precision
  AS 'MODULE_PATHNAME', 'metricdb_varbit_jaccard'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION metric_jaccard(varbit, varbit) IS
  'of the bits set in either string, the share that is not set in both';

CREATE OPERATOR <&> (
  FUNCTION = metric_jaccard, LEFTARG = varbit, RIGHTARG = varbit,
  COMMUTATOR = <&>);
COMMENT ON OPERATOR <&> (varbit, varbit) IS 'Jaccard (Tanimoto) distance';

CREATE FUNCTION metric_varbit_jaccard_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_varbit_jaccard_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_varbit_jaccard_class(internal) IS 'support for varbit_jaccard_ops';

CREATE OPERATOR CLASS varbit_jaccard_ops FOR TYPE varbit USING metric AS
  FUNCTION 1 (varbit, varbit) metric_jaccard(varbit, varbit),
  FUNCTION 2 (varbit, varbit) metric_varbit_jaccard_class(internal);
COMMENT ON OPERATOR CLASS varbit_jaccard_ops USING metric IS 'Jaccard (Tanimoto) distance';
COMMENT ON OPERATOR FAMILY varbit_jaccard_ops USING metric IS 'Jaccard (Tanimoto) distance';

CREATE FUNCTION metric_jaccard(anycompatiblearray, anycompatiblearray) RETURNS double precision
  AS 'MODULE_PATHNAME', 'metricdb_array_jaccard'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION metric_jaccard(anycompatiblearray, anycompatiblearray) IS
  'of the distinct elements in either array, the share that is not in both';

CREATE OPERATOR <&> (
  FUNCTION = metric_jaccard, LEFTARG = anycompatiblearray, RIGHTARG = anycompatiblearray,
  COMMUTATOR = <&>);
COMMENT ON OPERATOR <&> (anycompatiblearray, anycompatiblearray) IS 'Jaccard distance';

CREATE FUNCTION metric_array_jaccard_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_array_jaccard_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_array_jaccard_class(internal) IS 'support for array_jaccard_ops';

CREATE OPERATOR CLASS array_jaccard_ops DEFAULT FOR TYPE anyarray USING metric AS
  FUNCTION 1 (anyarray, anyarray) metric_jaccard(anycompatiblearray, anycompatiblearray),
  FUNCTION 2 (anyarray, anyarray) metric_array_jaccard_class(internal);
COMMENT ON OPERATOR CLASS array_jaccard_ops USING metric IS 'Jaccard distance between sets';
COMMENT ON OPERATOR FAMILY array_jaccard_ops USING metric IS 'Jaccard distance between sets';
