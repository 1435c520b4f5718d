-- The pairs of leftovers that differ in no column.
SELECT source_name, target_name FROM {{ pairs }}
EXCEPT DISTINCT
SELECT source_name, target_name FROM {{ differences }}
