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
