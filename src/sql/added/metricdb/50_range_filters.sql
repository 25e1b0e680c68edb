-- The class of a filter column whose type has no class of its own. The access method takes the
-- comparisons from the type's B-tree class, so they are not listed here.

CREATE OPERATOR CLASS range_filter_ops DEFAULT FOR TYPE anynonarray USING metric AS
  OPERATOR 1 = (anyenum, anyenum);
COMMENT ON OPERATOR CLASS range_filter_ops USING metric IS 'filter on any type with a B-tree class';
COMMENT ON OPERATOR FAMILY range_filter_ops USING metric IS 'filter on any type with a B-tree class';
