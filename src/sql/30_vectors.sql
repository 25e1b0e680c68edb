-- Arrays of numbers as vectors.
--
-- Each function is declared once, on anycompatiblearray. Overloads on real[] and double precision[]
-- would make ARRAY[1, 2] ambiguous, and would capture pgvector's columns through its implicit cast.

CREATE FUNCTION metric_vector_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'metricdb_vector_support'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_vector_support(internal) IS 'planner support for the vector distances';

-- Euclidean

CREATE FUNCTION metric_l2(anycompatiblearray, anycompatiblearray) RETURNS float8
  AS 'MODULE_PATHNAME', 'metricdb_l2'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 SUPPORT metric_vector_support;
COMMENT ON FUNCTION metric_l2(anycompatiblearray, anycompatiblearray)
  IS 'Euclidean distance';

CREATE OPERATOR <-> (
  LEFTARG = anycompatiblearray, RIGHTARG = anycompatiblearray,
  FUNCTION = metric_l2, COMMUTATOR = <->
);
COMMENT ON OPERATOR <-> (anycompatiblearray, anycompatiblearray) IS 'Euclidean distance';

CREATE FUNCTION metric_l2_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_l2_class'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_l2_class(internal) IS 'support for beyond_l2_ops';

CREATE OPERATOR CLASS beyond_l2_ops FOR TYPE anyarray USING metric AS
  FUNCTION 1 (anyarray, anyarray) metric_l2(anycompatiblearray, anycompatiblearray),
  FUNCTION 2 (anyarray, anyarray) metric_l2_class(internal);
COMMENT ON OPERATOR CLASS beyond_l2_ops USING metric IS 'Euclidean distance';
COMMENT ON OPERATOR FAMILY beyond_l2_ops USING metric IS 'Euclidean distance';

-- A class has one type, and only a default for the exact type wins over that of all arrays.
CREATE OPERATOR CLASS beyond_l2_float4_ops DEFAULT FOR TYPE float4[] USING metric AS
  FUNCTION 1 (float4[], float4[]) metric_l2(anycompatiblearray, anycompatiblearray),
  FUNCTION 2 (float4[], float4[]) metric_l2_class(internal);
COMMENT ON OPERATOR CLASS beyond_l2_float4_ops USING metric IS 'beyond_l2_ops as a default';
COMMENT ON OPERATOR FAMILY beyond_l2_float4_ops USING metric IS 'beyond_l2_ops as a default';

CREATE OPERATOR CLASS beyond_l2_float8_ops DEFAULT FOR TYPE float8[] USING metric AS
  FUNCTION 1 (float8[], float8[]) metric_l2(anycompatiblearray, anycompatiblearray),
  FUNCTION 2 (float8[], float8[]) metric_l2_class(internal);
COMMENT ON OPERATOR CLASS beyond_l2_float8_ops USING metric IS 'beyond_l2_ops as a default';
COMMENT ON OPERATOR FAMILY beyond_l2_float8_ops USING metric IS 'beyond_l2_ops as a default';

-- Cosine

CREATE FUNCTION metric_cosine_distance(anycompatiblearray, anycompatiblearray) RETURNS float8
  AS 'MODULE_PATHNAME', 'metricdb_cosine_distance'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 SUPPORT metric_vector_support;
COMMENT ON FUNCTION metric_cosine_distance(anycompatiblearray, anycompatiblearray)
  IS 'cosine distance, NaN for a zero vector';

CREATE OPERATOR <=> (
  LEFTARG = anycompatiblearray, RIGHTARG = anycompatiblearray,
  FUNCTION = metric_cosine_distance, COMMUTATOR = <=>
);
COMMENT ON OPERATOR <=> (anycompatiblearray, anycompatiblearray) IS 'cosine distance';

CREATE FUNCTION metric_cosine_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_cosine_class'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_cosine_class(internal) IS 'support for beyond_cosine_ops';

CREATE OPERATOR CLASS beyond_cosine_ops FOR TYPE anyarray USING metric AS
  FUNCTION 1 (anyarray, anyarray) metric_cosine_distance(anycompatiblearray, anycompatiblearray),
  FUNCTION 2 (anyarray, anyarray) metric_cosine_class(internal);
COMMENT ON OPERATOR CLASS beyond_cosine_ops USING metric IS 'cosine distance';
COMMENT ON OPERATOR FAMILY beyond_cosine_ops USING metric IS 'cosine distance';

-- Inner product

CREATE FUNCTION metric_negative_ip(anycompatiblearray, anycompatiblearray) RETURNS float8
  AS 'MODULE_PATHNAME', 'metricdb_negative_ip'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 SUPPORT metric_vector_support;
COMMENT ON FUNCTION metric_negative_ip(anycompatiblearray, anycompatiblearray)
  IS 'negative inner product';

CREATE OPERATOR <#> (
  LEFTARG = anycompatiblearray, RIGHTARG = anycompatiblearray,
  FUNCTION = metric_negative_ip, COMMUTATOR = <#>
);
COMMENT ON OPERATOR <#> (anycompatiblearray, anycompatiblearray) IS 'negative inner product';

CREATE FUNCTION metric_ip_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_ip_class'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_ip_class(internal) IS 'support for beyond_ip_ops';

CREATE OPERATOR CLASS beyond_ip_ops FOR TYPE anyarray USING metric AS
  FUNCTION 1 (anyarray, anyarray) metric_negative_ip(anycompatiblearray, anycompatiblearray),
  FUNCTION 2 (anyarray, anyarray) metric_ip_class(internal);
COMMENT ON OPERATOR CLASS beyond_ip_ops USING metric IS 'negative inner product';
COMMENT ON OPERATOR FAMILY beyond_ip_ops USING metric IS 'negative inner product';

-- Manhattan

CREATE FUNCTION metric_l1(anycompatiblearray, anycompatiblearray) RETURNS float8
  AS 'MODULE_PATHNAME', 'metricdb_l1'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 SUPPORT metric_vector_support;
COMMENT ON FUNCTION metric_l1(anycompatiblearray, anycompatiblearray)
  IS 'Manhattan distance';

CREATE OPERATOR <+> (
  LEFTARG = anycompatiblearray, RIGHTARG = anycompatiblearray,
  FUNCTION = metric_l1, COMMUTATOR = <+>
);
COMMENT ON OPERATOR <+> (anycompatiblearray, anycompatiblearray) IS 'Manhattan distance';

CREATE FUNCTION metric_l1_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_l1_class'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_l1_class(internal) IS 'support for beyond_l1_ops';

CREATE OPERATOR CLASS beyond_l1_ops FOR TYPE anyarray USING metric AS
  FUNCTION 1 (anyarray, anyarray) metric_l1(anycompatiblearray, anycompatiblearray),
  FUNCTION 2 (anyarray, anyarray) metric_l1_class(internal);
COMMENT ON OPERATOR CLASS beyond_l1_ops USING metric IS 'Manhattan distance';
COMMENT ON OPERATOR FAMILY beyond_l1_ops USING metric IS 'Manhattan distance';

-- Chebyshev

CREATE FUNCTION metric_linf(anycompatiblearray, anycompatiblearray) RETURNS float8
  AS 'MODULE_PATHNAME', 'metricdb_linf'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 SUPPORT metric_vector_support;
COMMENT ON FUNCTION metric_linf(anycompatiblearray, anycompatiblearray)
  IS 'Chebyshev distance';

CREATE FUNCTION metric_linf_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_linf_class'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_linf_class(internal) IS 'support for beyond_linf_ops';

CREATE OPERATOR CLASS beyond_linf_ops FOR TYPE anyarray USING metric AS
  FUNCTION 1 (anyarray, anyarray) metric_linf(anycompatiblearray, anycompatiblearray),
  FUNCTION 2 (anyarray, anyarray) metric_linf_class(internal);
COMMENT ON OPERATOR CLASS beyond_linf_ops USING metric IS 'Chebyshev distance';
COMMENT ON OPERATOR FAMILY beyond_linf_ops USING metric IS 'Chebyshev distance';

-- Histogram intersection

CREATE FUNCTION metric_intersection_distance(anycompatiblearray, anycompatiblearray) RETURNS float8
  AS 'MODULE_PATHNAME', 'metricdb_intersection_distance'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 SUPPORT metric_vector_support;
COMMENT ON FUNCTION metric_intersection_distance(anycompatiblearray, anycompatiblearray)
  IS '1 - histogram intersection';

CREATE FUNCTION metric_intersection_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_intersection_class'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_intersection_class(internal) IS 'support for beyond_intersection_ops';

CREATE OPERATOR CLASS beyond_intersection_ops FOR TYPE anyarray USING metric AS
  FUNCTION 1 (anyarray, anyarray) metric_intersection_distance(anycompatiblearray, anycompatiblearray),
  FUNCTION 2 (anyarray, anyarray) metric_intersection_class(internal);
COMMENT ON OPERATOR CLASS beyond_intersection_ops USING metric IS '1 - histogram intersection';
COMMENT ON OPERATOR FAMILY beyond_intersection_ops USING metric IS '1 - histogram intersection';

-- Subspace and weighted queries

CREATE TYPE metric_weighted_query AS (point real[], weights real[]);
COMMENT ON TYPE metric_weighted_query IS 'a vector with a weight for each dimension';

CREATE FUNCTION metric_subspace(point float8[], positions int[]) RETURNS metric_weighted_query
  AS 'MODULE_PATHNAME', 'metricdb_subspace'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION metric_subspace(float8[], int[])
  IS 'a query for <-> that compares only the given positions, counted from 1';

CREATE FUNCTION metric_weighted(point float8[], weights float8[]) RETURNS metric_weighted_query
  AS 'MODULE_PATHNAME', 'metricdb_weighted'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION metric_weighted(float8[], float8[])
  IS 'a query for <-> that multiplies each squared difference by a weight';

CREATE FUNCTION metric_weighted_l2(anycompatiblearray, metric_weighted_query) RETURNS float8
  AS 'MODULE_PATHNAME', 'metricdb_weighted_l2'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION metric_weighted_l2(anycompatiblearray, metric_weighted_query)
  IS 'weighted Euclidean distance';

CREATE FUNCTION metric_weighted_l2(metric_weighted_query, anycompatiblearray) RETURNS float8
  AS 'MODULE_PATHNAME', 'metricdb_weighted_l2_commuted'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION metric_weighted_l2(metric_weighted_query, anycompatiblearray)
  IS 'weighted Euclidean distance';

CREATE OPERATOR <-> (
  LEFTARG = anycompatiblearray, RIGHTARG = metric_weighted_query,
  FUNCTION = metric_weighted_l2, COMMUTATOR = <->
);
COMMENT ON OPERATOR <-> (anycompatiblearray, metric_weighted_query)
  IS 'weighted Euclidean distance';

CREATE OPERATOR <-> (
  LEFTARG = metric_weighted_query, RIGHTARG = anycompatiblearray,
  FUNCTION = metric_weighted_l2, COMMUTATOR = <->
);
COMMENT ON OPERATOR <-> (metric_weighted_query, anycompatiblearray)
  IS 'weighted Euclidean distance';

CREATE FUNCTION metric_subspace_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_subspace_class'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_subspace_class(internal) IS 'support for beyond_subspace_ops';

CREATE OPERATOR CLASS beyond_subspace_ops FOR TYPE anyarray USING metric AS
  FUNCTION 1 (anyarray, anyarray) metric_l2(anycompatiblearray, anycompatiblearray),
  FUNCTION 1 (anyarray, metric_weighted_query)
    metric_weighted_l2(anycompatiblearray, metric_weighted_query),
  FUNCTION 1 (metric_weighted_query, anyarray)
    metric_weighted_l2(metric_weighted_query, anycompatiblearray),
  FUNCTION 2 (anyarray, anyarray) metric_subspace_class(internal);
COMMENT ON OPERATOR CLASS beyond_subspace_ops USING metric
  IS 'Euclidean distance over positions or weights chosen per query';
COMMENT ON OPERATOR FAMILY beyond_subspace_ops USING metric
  IS 'Euclidean distance over positions or weights chosen per query';
