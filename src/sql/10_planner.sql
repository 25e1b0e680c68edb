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
