-- The latest run may have had another window, so each key's values are from the last run that found it.
WITH latest AS (
    SELECT * FROM {found}
    WHERE kind IN ('different', 'duplicated')
    QUALIFY RANK() OVER (PARTITION BY comparison, record_key, kind ORDER BY run_at DESC, run_id) = 1
)

SELECT
    gap.layer, gap.clave, gap.tipo, found.column_name, found.expected, found.found, NULLIF(gap.rfc, '') AS group_name,
    gap.first_seen, gap.dias, gap.estado
FROM {chosen_gaps} AS gap
LEFT JOIN latest AS found
    ON found.comparison = gap.layer AND found.record_key = gap.clave
    AND found.kind = gap.kind
