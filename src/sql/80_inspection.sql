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

