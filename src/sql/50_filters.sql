-- Classes for the columns before the metric's, which group rows by their value. The classes of text
-- and bigint have a distance as well, and are defined with it.

CREATE OPERATOR CLASS int2_filter_ops DEFAULT FOR TYPE smallint USING metric AS
  OPERATOR 1 = (smallint, smallint),
  OPERATOR 1 = (smallint, integer),
  OPERATOR 1 = (smallint, bigint);

CREATE OPERATOR CLASS int4_filter_ops DEFAULT FOR TYPE integer USING metric AS
  OPERATOR 1 = (integer, smallint),
  OPERATOR 1 = (integer, integer),
  OPERATOR 1 = (integer, bigint);

CREATE OPERATOR CLASS bpchar_filter_ops DEFAULT FOR TYPE character USING metric AS OPERATOR 1 =;

CREATE OPERATOR CLASS uuid_filter_ops DEFAULT FOR TYPE uuid USING metric AS OPERATOR 1 =;

CREATE OPERATOR CLASS bool_filter_ops DEFAULT FOR TYPE boolean USING metric AS OPERATOR 1 =;

-- Not a default class: range_filter_ops takes enums too, and two such classes would cancel out.
CREATE OPERATOR CLASS enum_filter_ops FOR TYPE anyenum USING metric AS OPERATOR 1 =;

COMMENT ON OPERATOR CLASS int2_filter_ops USING metric IS 'equality filter on smallint';
COMMENT ON OPERATOR CLASS int4_filter_ops USING metric IS 'equality filter on integer';
COMMENT ON OPERATOR CLASS bpchar_filter_ops USING metric IS 'equality filter on char(n)';
COMMENT ON OPERATOR CLASS uuid_filter_ops USING metric IS 'equality filter on uuid';
COMMENT ON OPERATOR CLASS bool_filter_ops USING metric IS 'equality filter on boolean';
COMMENT ON OPERATOR CLASS enum_filter_ops USING metric IS 'equality filter on an enum';

-- So that `tenant = 7` reaches a bigint column.
ALTER OPERATOR FAMILY int8_hamming_ops USING metric ADD
  OPERATOR 1 = (bigint, smallint),
  OPERATOR 1 = (bigint, integer);
