\echo Use "CREATE EXTENSION metricdb" to load this file. \quit

CREATE FUNCTION metric_handler(internal) RETURNS index_am_handler
  AS 'MODULE_PATHNAME', 'metricdb_handler' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION metric_handler(internal) IS 'internal: describes the access method';

CREATE ACCESS METHOD metric TYPE INDEX HANDLER metric_handler;
COMMENT ON ACCESS METHOD metric IS 'exact range and nearest-neighbour search';

