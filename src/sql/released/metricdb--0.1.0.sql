\echo Use "CREATE EXTENSION metricdb" to load this file. \quit

CREATE FUNCTION metric_handler(internal) RETURNS index_am_handler
  AS 'MODULE_PATHNAME', 'metricdb_handler' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_handler(internal) IS 'internal: describes the access method';

CREATE ACCESS METHOD metric TYPE INDEX HANDLER metric_handler;
COMMENT ON ACCESS METHOD metric IS 'exact range and nearest-neighbour search';

-- How the planner hands a search to an index scan. Queries never name these objects, and every
-- operator class with a distance gets the two operators when it is created.

CREATE TYPE metric_search;

CREATE FUNCTION metric_search_in(cstring) RETURNS metric_search
  AS 'MODULE_PATHNAME', 'metricdb_search_refuse' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_search_in(cstring) IS 'internal: refuses all input';

CREATE FUNCTION metric_search_out(metric_search) RETURNS cstring
  AS 'MODULE_PATHNAME', 'metricdb_search_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_search_out(metric_search) IS 'internal: describes a search in EXPLAIN';

CREATE TYPE metric_search (
  INPUT = metric_search_in, OUTPUT = metric_search_out,
  INTERNALLENGTH = VARIABLE, ALIGNMENT = double, STORAGE = plain
);
COMMENT ON TYPE metric_search IS 'internal: what a scan of a metric index looks for';

CREATE FUNCTION metric_within(query "any", bound "any", metric_search) RETURNS metric_search
  AS 'MODULE_PATHNAME', 'metricdb_within' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION metric_within("any", "any", metric_search)
  IS 'internal: the search for a range';

CREATE FUNCTION metric_nearest(query "any", row_limit bigint, row_offset bigint, metric_search)
  RETURNS metric_search
  AS 'MODULE_PATHNAME', 'metricdb_nearest' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION metric_nearest("any", bigint, bigint, metric_search)
  IS 'internal: the search for an ordering';

CREATE FUNCTION metric_search_range(anyelement, metric_search) RETURNS boolean
  AS 'MODULE_PATHNAME', 'metricdb_search_recheck' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION metric_search_range(anyelement, metric_search) IS 'internal: operator <@@';

CREATE FUNCTION metric_search_order(anyelement, metric_search) RETURNS double precision
  AS 'MODULE_PATHNAME', 'metricdb_search_refuse' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION metric_search_order(anyelement, metric_search) IS 'internal: operator <@@>';

CREATE OPERATOR <@@ (
  LEFTARG = anyelement, RIGHTARG = metric_search, FUNCTION = metric_search_range
);
COMMENT ON OPERATOR <@@ (anyelement, metric_search) IS 'internal: a range in a metric index scan';

CREATE OPERATOR <@@> (
  LEFTARG = anyelement, RIGHTARG = metric_search, FUNCTION = metric_search_order
);
COMMENT ON OPERATOR <@@> (anyelement, metric_search)
  IS 'internal: the order of a metric index scan';
-- Edit distances.

CREATE FUNCTION metric_levenshtein(text, text) RETURNS integer
  AS 'MODULE_PATHNAME', 'metricdb_levenshtein'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION metric_levenshtein(text, text) IS
  'fewest insertions, deletions and substitutions of characters between two texts';

CREATE OPERATOR <~~> (
  FUNCTION = metric_levenshtein, LEFTARG = text, RIGHTARG = text,
  COMMUTATOR = <~~>);
COMMENT ON OPERATOR <~~> (text, text) IS 'Levenshtein distance';

CREATE FUNCTION metric_levenshtein_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_levenshtein_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_levenshtein_class(internal) IS 'support for text_levenshtein_ops';

CREATE OPERATOR CLASS text_levenshtein_ops DEFAULT FOR TYPE text USING metric AS
  OPERATOR 1 pg_catalog.=,
  FUNCTION 1 (text, text) metric_levenshtein(text, text),
  FUNCTION 2 (text, text) metric_levenshtein_class(internal);
COMMENT ON OPERATOR CLASS text_levenshtein_ops USING metric IS 'Levenshtein distance, or =';
COMMENT ON OPERATOR FAMILY text_levenshtein_ops USING metric IS 'Levenshtein distance, or =';

CREATE FUNCTION metric_damerau(text, text) RETURNS integer
  AS 'MODULE_PATHNAME', 'metricdb_damerau'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 50;
COMMENT ON FUNCTION metric_damerau(text, text) IS
  'fewest insertions, deletions, substitutions and swaps of neighbours between two texts';

CREATE FUNCTION metric_damerau_class(internal) RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_damerau_class' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_damerau_class(internal) IS 'support for text_damerau_ops';

CREATE OPERATOR CLASS text_damerau_ops FOR TYPE text USING metric AS
  FUNCTION 1 (text, text) metric_damerau(text, text),
  FUNCTION 2 (text, text) metric_damerau_class(internal);
COMMENT ON OPERATOR CLASS text_damerau_ops USING metric IS 'Damerau-Levenshtein distance';
COMMENT ON OPERATOR FAMILY text_damerau_ops USING metric IS 'Damerau-Levenshtein distance';

CREATE FUNCTION metric_fold(text) RETURNS text
  AS 'MODULE_PATHNAME', 'metricdb_fold'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION metric_fold(text) IS
  'a text without its case, accents and differences of Unicode form';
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
-- Classes for the columns before the metric's, which serve = and IN. The default classes of text
-- and bigint have a distance as well, and are defined with it.

CREATE OPERATOR CLASS int2_filter_ops DEFAULT FOR TYPE smallint USING metric AS
  OPERATOR 1 = (smallint, smallint),
  OPERATOR 1 = (smallint, integer),
  OPERATOR 1 = (smallint, bigint);

CREATE OPERATOR CLASS int4_filter_ops DEFAULT FOR TYPE integer USING metric AS
  OPERATOR 1 = (integer, smallint),
  OPERATOR 1 = (integer, integer),
  OPERATOR 1 = (integer, bigint);

CREATE OPERATOR CLASS bpchar_filter_ops DEFAULT FOR TYPE character USING metric AS OPERATOR 1 =;

CREATE OPERATOR CLASS uuid_filter_ops DEFAULT FOR TYPE uuid USING metric AS OPERATOR 1 =;

CREATE OPERATOR CLASS bool_filter_ops DEFAULT FOR TYPE boolean USING metric AS OPERATOR 1 =;

CREATE OPERATOR CLASS enum_filter_ops DEFAULT FOR TYPE anyenum USING metric AS OPERATOR 1 =;

COMMENT ON OPERATOR CLASS int2_filter_ops USING metric IS 'equality filter on smallint';
COMMENT ON OPERATOR CLASS int4_filter_ops USING metric IS 'equality filter on integer';
COMMENT ON OPERATOR CLASS bpchar_filter_ops USING metric IS 'equality filter on char(n)';
COMMENT ON OPERATOR CLASS uuid_filter_ops USING metric IS 'equality filter on uuid';
COMMENT ON OPERATOR CLASS bool_filter_ops USING metric IS 'equality filter on boolean';
COMMENT ON OPERATOR CLASS enum_filter_ops USING metric IS 'equality filter on an enum';

-- So that `tenant = 7` reaches a bigint column.
ALTER OPERATOR FAMILY int8_hamming_ops USING metric ADD
  OPERATOR 1 = (bigint, smallint),
  OPERATOR 1 = (bigint, integer);
-- Users' own metrics.

CREATE FUNCTION metric_define(
  name text,
  distance regprocedure,
  relaxation double precision DEFAULT 1,
  tolerance double precision DEFAULT 1e-5,
  if_not_exists boolean DEFAULT false
) RETURNS text
  AS 'MODULE_PATHNAME', 'metricdb_define' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION metric_define IS
  'makes an operator class from a distance function, and returns its name';
-- How hard a column is to search. All of it runs with the caller's privileges and row security.

CREATE FUNCTION metric_default_distance(regtype) RETURNS regprocedure
  AS 'MODULE_PATHNAME', 'metricdb_default_distance' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_default_distance IS
  'the distance function of a type''s default operator class';

CREATE FUNCTION metric_profile_expression(value_type regtype, distance text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  operator_parts text[] := regexp_match(distance, '^\s*(?:(.+)\.)?([-+*/<>=~!@#%^&|`?]+)\s*$');
  function_id oid;
  function_name text;
BEGIN
  -- Only quoted names, and operators that cannot start a comment, reach the result.
  IF operator_parts[2] !~ '--|/\*' THEN
    RETURN format('a OPERATOR(%s%s) b', operator_parts[1]::regnamespace || '.', operator_parts[2]);
  ELSIF distance IS NULL THEN
    function_id := @extschema@.metric_default_distance(value_type);
    IF function_id IS NULL THEN
      RAISE EXCEPTION 'type % has no default distance', value_type USING
        ERRCODE = 'undefined_object',
        HINT = 'Name a function or an operator as the third argument.';
    END IF;
  ELSIF distance ~ '\)\s*$' THEN
    function_id := distance::regprocedure;
  ELSE
    SELECT string_agg(quote_ident(part), '.') INTO function_name
    FROM unnest(parse_ident(distance)) AS part;
  END IF;
  IF function_id IS NOT NULL THEN
    SELECT format('%s.%I', pronamespace::regnamespace, proname) INTO function_name
    FROM pg_catalog.pg_proc WHERE oid = function_id;
  END IF;
  RETURN function_name || '(a, b)';
END
$$;
COMMENT ON FUNCTION metric_profile_expression IS 'support for metric_profile';

CREATE FUNCTION metric_profile_sample(tbl regclass, col text, distance text)
RETURNS double precision[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
  sample_rows CONSTANT integer := 2000;
  sample_pages CONSTANT integer := 1000;
  -- Each row meets the next ten until time is up, so a slow distance gives fewer pairs.
  query CONSTANT text := $query$
    WITH sample AS MATERIALIZED (
      SELECT row_number() OVER () AS place, value
      FROM (SELECT %1$I AS value FROM %2$s %3$s WHERE num_nonnulls(%1$I) = 1
            ORDER BY random() LIMIT $1) AS shuffled
    ), pairs AS MATERIALIZED (
      SELECT x.place, y.place AS other FROM generate_series(1, 10) AS step
      JOIN sample x ON true JOIN sample y ON y.place = x.place + step
    ), started AS MATERIALIZED (SELECT clock_timestamp() AS moment FROM sample LIMIT 1)
    SELECT array_agg(d) FILTER (WHERE d > '-Infinity' AND d < 'Infinity'),
           (SELECT count(*) FROM sample)
    FROM (SELECT (%4$s)::double precision AS d
          FROM (SELECT x.value AS a, y.value AS b, row_number() OVER () AS n
                FROM pairs JOIN sample x USING (place) JOIN sample y ON y.place = other) AS pair
          WHERE n <= 20 OR clock_timestamp() < (SELECT moment + interval '0.4 s' FROM started)
          OFFSET 0) AS measured
  $query$;
  column_name name;
  value_type regtype;
  expression text;
  pages double precision;
  distances double precision[];
  rows_found bigint := 0;
BEGIN
  IF tbl IS NULL OR col IS NULL THEN
    RAISE EXCEPTION 'the table and the column to profile cannot be NULL' USING
      ERRCODE = 'null_value_not_allowed';
  END IF;
  -- The column may be named as it is stored, or as a query would name it.
  SELECT attname, atttypid INTO column_name, value_type FROM pg_catalog.pg_attribute
  WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped
    AND (col = attname OR btrim(col) = '"' || replace(attname, '"', '""') || '"'
         OR lower(btrim(col)) = attname)
  ORDER BY col = attname DESC LIMIT 1;
  IF NOT FOUND THEN
    RAISE EXCEPTION 'column "%" of relation % does not exist', col, tbl USING
      ERRCODE = 'undefined_column';
  END IF;
  expression := @extschema@.metric_profile_expression(value_type, distance);
  BEGIN
    EXECUTE format('SELECT (%1$s)::double precision FROM (SELECT %2$I, %2$I FROM %3$s LIMIT 0) '
                   'AS pair (a, b)', expression, column_name, tbl);
  EXCEPTION WHEN undefined_function OR ambiguous_function OR cannot_coerce THEN
    RAISE EXCEPTION '% is not a distance between values of type %', distance, value_type USING
      ERRCODE = SQLSTATE, DETAIL = SQLERRM,
      HINT = 'Name a function or an operator that takes two of them and returns a number.';
  END;

  SELECT sum(pg_relation_size(part)) / current_setting('block_size')::integer INTO pages
  FROM (SELECT tbl UNION SELECT relid FROM pg_partition_tree(tbl)) AS parts (part);
  IF pages > sample_pages THEN
    EXECUTE format(query, column_name, tbl,
                   format('TABLESAMPLE SYSTEM (%s)', 100 * sample_pages / pages), expression)
      INTO distances, rows_found USING sample_rows;
  END IF;
  -- A small table, a view, or one in which NULLs or row security leave little.
  IF rows_found < sample_rows / 10 THEN
    EXECUTE format(query, column_name, tbl, '', expression)
      INTO distances, rows_found USING sample_rows;
  END IF;
  RETURN coalesce(distances, '{}');
END
$$;
COMMENT ON FUNCTION metric_profile_sample IS 'support for metric_profile';

CREATE FUNCTION metric_profile(
  tbl regclass, col text, distance text DEFAULT NULL,
  OUT pairs bigint,
  OUT mean double precision,
  OUT standard_deviation double precision,
  OUT intrinsic_dimension double precision,
  OUT outlook text
) LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
  SELECT pairs, mean, deviation, dimension,
    CASE
      WHEN pairs < 2 THEN 'unknown: too few rows have a distance'
      WHEN dimension IS NULL THEN 'flat: all sampled distances are equal, so few rows can be ruled out'
      WHEN dimension < 8 THEN 'easy: an index rules out nearly every row when the answers are far below the mean'
      WHEN dimension < 25 THEN 'moderate: an index rules out most rows, the more the nearer the answers'
      ELSE 'hard: the built-in classes still help; your own metric gains little but for near-duplicates'
    END
  FROM (SELECT count(*), avg(d), stddev_samp(d)
        FROM unnest(@extschema@.metric_profile_sample(tbl, col, distance)) AS d
       ) AS moments (pairs, mean, deviation),
    LATERAL (SELECT (mean / nullif(deviation, 0)) ^ 2 / 2) AS derived (dimension)
$$;
COMMENT ON FUNCTION metric_profile IS
  'the spread of distances between sampled rows, and how much an index will help';

CREATE FUNCTION metric_profile_histogram(tbl regclass, col text, distance text DEFAULT NULL)
RETURNS TABLE (low double precision, high double precision, pairs bigint, bar text)
LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
  WITH sample AS MATERIALIZED (
    SELECT d::numeric FROM unnest(@extschema@.metric_profile_sample(tbl, col, distance)) AS d
  ), range AS (
    SELECT coalesce(nullif(max(d) - min(d), 0), 1) / 24 AS step, bool_and(d = trunc(d)) AS whole
    FROM sample
  ), scale AS (
    -- The least round width that gives about 24 buckets at most.
    SELECT min(width) AS width
    FROM range, unnest('{1,2,5,10}'::numeric[]) AS digit,
      LATERAL (SELECT digit * ('1e' || floor(log(step)))::numeric) AS round_number (candidate),
      LATERAL (SELECT greatest(candidate, whole::integer)) AS allowed (width)
    WHERE width >= step
  ), counts AS (
    SELECT floor(d / width) AS bucket, count(*) AS pairs FROM sample, scale GROUP BY 1
  )
  SELECT (bucket * width)::double precision, ((bucket + 1) * width)::double precision,
    coalesce(pairs, 0),
    repeat('#', ceil(40.0 * coalesce(pairs, 0) / max(pairs) OVER ())::integer)
  FROM scale,
    generate_series((SELECT min(bucket) FROM counts), (SELECT max(bucket) FROM counts)) AS bucket
    LEFT JOIN counts USING (bucket)
  ORDER BY bucket
$$;
COMMENT ON FUNCTION metric_profile_histogram IS
  'how many sampled pairs of rows lie at each distance, from low up to but not including high';
-- Looking inside an index and a scan.

CREATE FUNCTION metric_last_scan(
  OUT distance_calls bigint, OUT pages_read bigint, OUT code_bytes_read bigint,
  OUT regions_visited bigint, OUT rows_sifted bigint,
  OUT pruned_by_filter bigint, OUT pruned_by_box bigint, OUT pruned_by_parent_distance bigint,
  OUT pruned_by_covering_radius bigint, OUT pruned_by_hyperplane bigint,
  OUT pruned_by_codes bigint, OUT pruned_by_level bigint[], OUT restarts bigint)
  AS 'MODULE_PATHNAME', 'metricdb_last_scan' LANGUAGE c VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION metric_last_scan() IS 'the work of this connection''s last metric index scan';

CREATE FUNCTION metric_index_info(
  index regclass,
  OUT rows bigint, OUT null_rows bigint, OUT tail_rows bigint, OUT height bigint,
  OUT regions bigint, OUT sketch text, OUT pivots integer, OUT dimensions integer,
  OUT coded_dimensions integer, OUT splits integer, OUT level_bytes integer[],
  OUT trained_rows bigint, OUT migrating boolean,
  OUT pages bigint, OUT node_pages bigint, OUT code_pages bigint, OUT row_pages bigint,
  OUT key_pages bigint, OUT model_pages bigint, OUT free_pages bigint, OUT format_version integer)
  AS 'MODULE_PATHNAME', 'metricdb_index_info' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION metric_index_info(regclass) IS 'the size and shape of a metric index';

CREATE FUNCTION metric_index_check(index regclass, heapallindexed boolean DEFAULT false)
  RETURNS void
  AS 'MODULE_PATHNAME', 'metricdb_index_check' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION metric_index_check(regclass, boolean)
  IS 'verifies a metric index, and raises an error at the first fault';

