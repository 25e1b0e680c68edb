\echo Use "CREATE EXTENSION metricdb_vector" to load this file. \quit

-- Operator classes for the types of pgvector, under the names that it gives its own.

DO $$
DECLARE
  version text := (SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'vector');
BEGIN
  IF pg_catalog.regexp_match(version, '^(\d+)\.(\d+)')::int[] < ARRAY[0, 7] THEN
    RAISE feature_not_supported USING
      MESSAGE = pg_catalog.format('metricdb_vector needs pgvector 0.7 or later, not %s', version),
      HINT = 'Install a newer pgvector, then run ALTER EXTENSION vector UPDATE.';
  END IF;
END
$$;

CREATE FUNCTION metric_vector_l2_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_vector_l2_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_vector_l2_class(internal) IS 'support for vector_l2_ops';

CREATE OPERATOR CLASS vector_l2_ops FOR TYPE vector USING metric AS
  FUNCTION 1 (vector, vector) l2_distance(vector, vector),
  FUNCTION 2 (vector, vector) metric_vector_l2_class(internal);
COMMENT ON OPERATOR CLASS vector_l2_ops USING metric IS 'Euclidean distance, <->';
COMMENT ON OPERATOR FAMILY vector_l2_ops USING metric IS 'Euclidean distance, <->';

CREATE FUNCTION metric_vector_cosine_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_vector_cosine_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_vector_cosine_class(internal) IS 'support for vector_cosine_ops';

CREATE OPERATOR CLASS vector_cosine_ops FOR TYPE vector USING metric AS
  FUNCTION 1 (vector, vector) cosine_distance(vector, vector),
  FUNCTION 2 (vector, vector) metric_vector_cosine_class(internal);
COMMENT ON OPERATOR CLASS vector_cosine_ops USING metric IS 'cosine distance, <=>';
COMMENT ON OPERATOR FAMILY vector_cosine_ops USING metric IS 'cosine distance, <=>';

CREATE FUNCTION metric_vector_ip_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_vector_ip_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_vector_ip_class(internal) IS 'support for vector_ip_ops';

CREATE OPERATOR CLASS vector_ip_ops FOR TYPE vector USING metric AS
  FUNCTION 1 (vector, vector) vector_negative_inner_product(vector, vector),
  FUNCTION 2 (vector, vector) metric_vector_ip_class(internal);
COMMENT ON OPERATOR CLASS vector_ip_ops USING metric IS 'negative inner product, <#>';
COMMENT ON OPERATOR FAMILY vector_ip_ops USING metric IS 'negative inner product, <#>';

CREATE FUNCTION metric_vector_l1_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_vector_l1_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_vector_l1_class(internal) IS 'support for vector_l1_ops';

CREATE OPERATOR CLASS vector_l1_ops FOR TYPE vector USING metric AS
  FUNCTION 1 (vector, vector) l1_distance(vector, vector),
  FUNCTION 2 (vector, vector) metric_vector_l1_class(internal);
COMMENT ON OPERATOR CLASS vector_l1_ops USING metric IS 'Manhattan distance, <+>';
COMMENT ON OPERATOR FAMILY vector_l1_ops USING metric IS 'Manhattan distance, <+>';

CREATE FUNCTION metric_halfvec_l2_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_halfvec_l2_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_halfvec_l2_class(internal) IS 'support for halfvec_l2_ops';

CREATE OPERATOR CLASS halfvec_l2_ops FOR TYPE halfvec USING metric AS
  FUNCTION 1 (halfvec, halfvec) l2_distance(halfvec, halfvec),
  FUNCTION 2 (halfvec, halfvec) metric_halfvec_l2_class(internal);
COMMENT ON OPERATOR CLASS halfvec_l2_ops USING metric IS 'Euclidean distance, <->';
COMMENT ON OPERATOR FAMILY halfvec_l2_ops USING metric IS 'Euclidean distance, <->';

CREATE FUNCTION metric_halfvec_cosine_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_halfvec_cosine_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_halfvec_cosine_class(internal) IS 'support for halfvec_cosine_ops';

CREATE OPERATOR CLASS halfvec_cosine_ops FOR TYPE halfvec USING metric AS
  FUNCTION 1 (halfvec, halfvec) cosine_distance(halfvec, halfvec),
  FUNCTION 2 (halfvec, halfvec) metric_halfvec_cosine_class(internal);
COMMENT ON OPERATOR CLASS halfvec_cosine_ops USING metric IS 'cosine distance, <=>';
COMMENT ON OPERATOR FAMILY halfvec_cosine_ops USING metric IS 'cosine distance, <=>';

CREATE FUNCTION metric_halfvec_ip_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_halfvec_ip_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_halfvec_ip_class(internal) IS 'support for halfvec_ip_ops';

CREATE OPERATOR CLASS halfvec_ip_ops FOR TYPE halfvec USING metric AS
  FUNCTION 1 (halfvec, halfvec) halfvec_negative_inner_product(halfvec, halfvec),
  FUNCTION 2 (halfvec, halfvec) metric_halfvec_ip_class(internal);
COMMENT ON OPERATOR CLASS halfvec_ip_ops USING metric IS 'negative inner product, <#>';
COMMENT ON OPERATOR FAMILY halfvec_ip_ops USING metric IS 'negative inner product, <#>';

CREATE FUNCTION metric_halfvec_l1_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_halfvec_l1_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_halfvec_l1_class(internal) IS 'support for halfvec_l1_ops';

CREATE OPERATOR CLASS halfvec_l1_ops FOR TYPE halfvec USING metric AS
  FUNCTION 1 (halfvec, halfvec) l1_distance(halfvec, halfvec),
  FUNCTION 2 (halfvec, halfvec) metric_halfvec_l1_class(internal);
COMMENT ON OPERATOR CLASS halfvec_l1_ops USING metric IS 'Manhattan distance, <+>';
COMMENT ON OPERATOR FAMILY halfvec_l1_ops USING metric IS 'Manhattan distance, <+>';

CREATE FUNCTION metric_bit_hamming_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_varbit_hamming_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_bit_hamming_class(internal) IS 'support for bit_hamming_ops';

CREATE OPERATOR CLASS bit_hamming_ops FOR TYPE bit USING metric AS
  FUNCTION 1 (bit, bit) hamming_distance(bit, bit),
  FUNCTION 2 (bit, bit) metric_bit_hamming_class(internal);
COMMENT ON OPERATOR CLASS bit_hamming_ops USING metric IS 'Hamming distance, <~>';
COMMENT ON OPERATOR FAMILY bit_hamming_ops USING metric IS 'Hamming distance, <~>';

CREATE FUNCTION metric_bit_jaccard_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_bit_jaccard_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_bit_jaccard_class(internal) IS 'support for bit_jaccard_ops';

CREATE OPERATOR CLASS bit_jaccard_ops FOR TYPE bit USING metric AS
  FUNCTION 1 (bit, bit) jaccard_distance(bit, bit),
  FUNCTION 2 (bit, bit) metric_bit_jaccard_class(internal);
COMMENT ON OPERATOR CLASS bit_jaccard_ops USING metric IS 'Jaccard distance, <%>';
COMMENT ON OPERATOR FAMILY bit_jaccard_ops USING metric IS 'Jaccard distance, <%>';
