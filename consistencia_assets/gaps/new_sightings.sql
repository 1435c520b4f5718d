-- The gaps that were just seen missing: among the findings, or by a look at an open gap.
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
        -- No random part, so that two homes name one gap alike.
        COALESCE(
            gap.gap_id,
            TO_HEX(MD5(CONCAT(
                @layer, ':', CAST(COALESCE(earlier.gaps, 0) AS STRING), ':',
                CAST(LENGTH(lost.rfc) AS STRING), ':', lost.rfc, lost.clave
            )))
        ) AS gap_id,
        lost.rfc, lost.clave, lost.uuid, lost.id, lost.issuedat, lost.load_dts, lost.diagnostico,
        lost.createdat, lost.uuid_original, lost.id_original
    FROM {missing} AS lost
    LEFT JOIN {open_gaps} AS gap ON gap.rfc = lost.rfc AND gap.clave = lost.clave
    LEFT JOIN earlier ON earlier.rfc = lost.rfc AND earlier.clave = lost.clave
    -- Findings that are published late do not reopen what was closed after them.
    WHERE earlier.closed_at IS NULL OR earlier.closed_at <= @run_at
    UNION ALL
    SELECT
        gap.gap_id, gap.rfc, gap.clave, gap.uuid, gap.id, gap.issuedat, gap.load_dts, gap.diagnostico,
        gap.createdat, gap.uuid_original, gap.id_original
    FROM {open_gaps} AS gap
    JOIN {looks} AS look ON look.gap_id = gap.gap_id
    WHERE
        look.evidencia IS NULL
        AND NOT EXISTS (SELECT 1 FROM {missing} AS lost WHERE lost.rfc = gap.rfc AND lost.clave = gap.clave)
)

SELECT seen.*, @layer AS layer, @origen AS origen
FROM seen
LEFT JOIN {open_gaps} AS gap ON gap.gap_id = seen.gap_id
-- A repeated run, or a look outside a run, is recorded only where it changes a gap's state.
WHERE
    @is_news
    OR gap.gap_id IS NULL
    OR (@origen = 'run' AND DATE(gap.last_seen, 'America/Mexico_City') < DATE(@run_at, 'America/Mexico_City'))
    OR (gap.last_missed < gap.arrival_due AND gap.arrival_due <= @run_at)
