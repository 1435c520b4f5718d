-- What the second look shows of each open gap. `evidencia` is NULL where it is not mended.
WITH looked AS (
    SELECT
        gap.gap_id,
        CASE gap.tipo
            WHEN 'faltante' THEN target_rows > 0
            WHEN 'excedente' THEN source_rows > 0
            WHEN 'duplicado' THEN source_rows = 1 AND target_rows = 1
            ELSE source_rows = 1 AND (target_rows = 1 OR (@older_copies AND target_rows > 1)) AND differing.differs IS NULL
        END AS is_mended,
        -- Deleting every copy of a doubled row is no repair, so only the source's lacking it can close that gap.
        CASE
            WHEN gap.tipo = 'excedente' THEN IF(target_rows = 0, 'target', NULL)
            WHEN gap.tipo = 'duplicado' AND GREATEST(source_rows, target_rows) > 1 THEN NULL
            WHEN source_rows = 0 THEN 'source'
        END AS absent_from
    FROM {gaps} AS gap
    JOIN {verdicts} AS verdict USING ({key})
    LEFT JOIN (SELECT DISTINCT {key}, TRUE AS differs FROM {differing}) AS differing USING ({key})
)

SELECT
    gap_id,
    CASE WHEN is_mended THEN 'encontrado' WHEN absent_from IN UNNEST(@trusted) THEN 'eliminado' END AS evidencia,
    absent_from
FROM looked
