-- One row of counts: the gaps that are open once a run's findings (`seen`) and `lookups` are applied to `open_gaps`,
-- how many of those an acknowledgement covers (`aceptados`), and how many of the findings no acknowledgement covers.
-- `in_force` has the acknowledgements that are in force, with an `rfc` for those of a whole group. It is not given if
-- the ledger of acknowledgements does not exist. A gap `is_key_acknowledged` if it has an acknowledgement of its own,
-- and `columnas_aceptadas` lists the columns that this covers. `has_new_damage` means that the gap differs in others.

-- A row for each finding, and for each other open gap that no lookup has just closed.
WITH left_open AS (
    SELECT
        COALESCE(gap.rfc, found.rfc) AS rfc,
        gap.tipo,
        COALESCE(found.columnas, gap.columnas) AS columnas,
        gap.columnas_aceptadas,
        COALESCE(gap.is_key_acknowledged, FALSE) AS is_key_acknowledged,
        found.clave IS NOT NULL AS is_found
    FROM {{ open_gaps }} AS gap
    FULL JOIN {{ seen }} AS found ON found.rfc = gap.rfc AND found.clave = gap.clave AND found.tipo = gap.tipo
    WHERE found.clave IS NOT NULL OR gap.gap_id NOT IN (SELECT gap_id FROM {{ lookups }} WHERE evidencia IS NOT NULL)
),

-- A gap is covered by an acknowledgement of its whole group, or by its own if it differs in no further column.
judged AS (
    SELECT
        is_found,
        {{ has_incomplete_acknowledgement }} AS is_incomplete,
        {% if in_force %}
        rfc IN (SELECT rfc FROM {{ in_force }} WHERE rfc IS NOT NULL) OR
        {% endif %}
        (is_key_acknowledged AND NOT {{ has_new_damage }}) AS is_covered
    FROM left_open
)

SELECT
    COUNT(*) AS abiertos,
    COUNT(IF(is_covered, 1, NULL)) AS aceptados,
    COUNT(IF(is_found AND NOT is_covered, 1, NULL)) AS uncovered_findings,
    -- The acknowledgements that format 2 stored without their columns. If there are any, the counts above cannot be
    -- trusted until format_2.py has filled the columns in.
    COUNT(IF(is_incomplete, 1, NULL)) AS incomplete_acknowledgements
FROM judged
