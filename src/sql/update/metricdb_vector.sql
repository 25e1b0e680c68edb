\echo Use "ALTER EXTENSION metricdb_vector UPDATE" to load this file. \quit

-- Changes to the objects of 0.1.0. See src/sql/README.md.
