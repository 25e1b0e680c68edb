-- pg_dump of 0.1.0 names these two operators in each user's operator class, as strategies 2 and 3.
-- They exist so that such a dump restores. Nothing uses them.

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
