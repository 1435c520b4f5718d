-- One row is a gap whose record was written in the period, and that a run first saw after the period's end.
-- The time of writing is that of the log's row or, without one, of the invoice's creation. A duplicate is left out,
-- because nothing says when it was duplicated.
SELECT gap_id
FROM {{ states }}
WHERE
    first_seen > {{ period.end }}
    AND tipo != 'duplicado'
    AND COALESCE(load_dts, createdat) >= {{ period.lower }} AND COALESCE(load_dts, createdat) < {{ period.end }}
