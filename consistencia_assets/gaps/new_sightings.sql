-- The gaps that were just seen: among the findings, or by a look at an open gap.
WITH earlier AS (
    SELECT
        rfc,
        clave,
        COUNT(DISTINCT gap_id) AS gaps,
        MAX(IF(run_at <= {store/latest_plausible.sql}, run_at, NULL)) AS closed_at
    FROM {gaps/closures.sql}
    WHERE layer = @layer
    GROUP BY rfc, clave
),

seen AS (
    SELECT
        -- No random part, so that two homes name one gap alike. For `faltante` the formula is frozen.
        COALESCE(
            gap.gap_id,
            TO_HEX(MD5(CONCAT(
                @layer, IF(found.tipo = 'faltante', '', CONCAT('/', found.tipo)), ':',
                CAST(COALESCE(earlier.gaps, 0) AS STRING), ':',
                CAST(LENGTH(found.rfc) AS STRING), ':', found.rfc, found.clave
            )))
        ) AS gap_id,
        found.rfc, found.clave, found.tipo, found.uuid, found.id, found.issuedat, found.load_dts, found.diagnostico,
        found.createdat, found.uuid_original, found.id_original, found.columnas
    FROM {sighted} AS found
    LEFT JOIN {open_gaps} AS gap ON gap.rfc = found.rfc AND gap.clave = found.clave AND gap.tipo = found.tipo
    LEFT JOIN earlier ON earlier.rfc = found.rfc AND earlier.clave = found.clave
    -- Findings that are published late do not reopen what was closed after them.
    WHERE earlier.closed_at IS NULL OR earlier.closed_at <= @run_at
    UNION ALL
    SELECT
        gap_id, rfc, clave, tipo, uuid, id, issuedat, load_dts, diagnostico, createdat, uuid_original, id_original,
        columnas
    FROM {gaps/not_sighted.sql}
    WHERE look_evidencia IS NULL
)

SELECT seen.*, @layer AS layer, @origen AS origen, 3 AS formato
FROM seen
LEFT JOIN {open_gaps} AS gap ON gap.gap_id = seen.gap_id
-- A repeated run, or a look outside a run, is recorded only where it changes a gap's state.
WHERE
    @is_news
    OR gap.gap_id IS NULL
    OR gap.columnas != seen.columnas
    OR (
        @origen = 'run'
        AND COALESCE(DATE(gap.last_seen, 'America/Mexico_City') < DATE(@run_at, 'America/Mexico_City'), TRUE)
    )
    OR (@origen = 'run' AND gap.last_seen < gap.persistence_due AND gap.persistence_due <= @run_at)
    OR (gap.last_missed < gap.arrival_due AND gap.arrival_due <= @run_at)
