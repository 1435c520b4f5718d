-- The gaps that are open once the findings are recorded, and how many of the findings no acknowledgement covers.
WITH left_open AS (
    SELECT
        COALESCE(gap.rfc, found.rfc) AS rfc,
        COALESCE(found.columnas, gap.columnas) AS columnas,
        gap.columnas_aceptadas,
        COALESCE(gap.is_key_acknowledged, FALSE) AS is_key_acknowledged,
        found.clave IS NOT NULL AS is_found
    FROM {open_gaps} AS gap
    FULL JOIN {sighted} AS found ON found.rfc = gap.rfc AND found.clave = gap.clave AND found.tipo = gap.tipo
    WHERE found.clave IS NOT NULL OR gap.gap_id NOT IN (SELECT gap_id FROM {looks} WHERE evidencia IS NOT NULL)
)

SELECT
    COUNT(*) AS abiertos,
    COUNT(IF(is_covered, 1, NULL)) AS aceptados,
    COUNT(IF(is_found AND NOT is_covered, 1, NULL)) AS uncovered_findings
FROM (
    SELECT is_found, rfc IN {acknowledged_groups} OR (is_key_acknowledged AND NOT {tracking/gaps/has_new_damage.sql}) AS is_covered
    FROM left_open
)
