\echo Use "ALTER EXTENSION metricdb UPDATE" to load this file. \quit

-- Changes to the objects of 0.1.0. See src/sql/README.md.

-- Searches no longer go through index scans. 0.1.0 gave each class with a distance two operators
-- for that, as members that ALTER OPERATOR FAMILY refuses to drop.
WITH members AS (
  DELETE FROM pg_catalog.pg_amop WHERE amoprighttype = 'metric_search'::pg_catalog.regtype
  RETURNING oid
)
DELETE FROM pg_catalog.pg_depend
WHERE classid = 'pg_catalog.pg_amop'::pg_catalog.regclass AND objid IN (SELECT oid FROM members);
DROP FUNCTION metric_within("any", "any", metric_search);
DROP FUNCTION metric_nearest("any", bigint, bigint, metric_search);

-- No command changes this. Indexes that have the class keep it.
UPDATE pg_catalog.pg_opclass SET opcdefault = false
WHERE opcname = 'enum_filter_ops'
  AND opcmethod = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'metric') AND opcdefault;
