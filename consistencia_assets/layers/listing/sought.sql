-- The ids to look for again in the live table: the missing candidates and the open gaps.
SELECT rfc, id FROM {differences} WHERE only_listed
UNION DISTINCT
SELECT rfc, id FROM {open_gaps}
