\echo Use "CREATE EXTENSION metricdb_vector" to load this file. \quit
