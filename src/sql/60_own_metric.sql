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
