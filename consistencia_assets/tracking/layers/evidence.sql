-- A row for each open gap, with what the second look shows of it. `evidencia` is 'encontrado' (found) if the gap has
-- been repaired, 'eliminado' (deleted) if its key has gone from a side that can be trusted, and NULL if it stays open.
-- A gap's `tipo` is faltante (missing), excedente (surplus), duplicado (duplicated) or diferente (a wrong value).
-- `verdicts` has the number of rows that each side has for a key, and `still_different` the keys whose values are not
-- shown to be right. `complete_sides` names the sides that can be trusted, because they do not look half reloaded.
-- With `allows_older_copies`, the target may keep an older row of a key beside the right one.
WITH checked AS (
    SELECT
        gap.gap_id,
        gap.first_seen,
        CASE gap.tipo
            WHEN 'faltante' THEN target_rows > 0
            WHEN 'excedente' THEN source_rows > 0
            WHEN 'duplicado' THEN source_rows = 1 AND target_rows = 1
            ELSE
                source_rows = 1 AND different.is_different IS NULL
                AND {% if allows_older_copies %}target_rows >= 1{% else %}target_rows = 1{% endif %}

        END AS is_repaired,
        -- The side whose lack of the key would end the gap, if that side does lack it.
        CASE
            WHEN gap.tipo = 'excedente' THEN IF(target_rows = 0, 'target', NULL)
            WHEN gap.tipo = 'duplicado' AND GREATEST(source_rows, target_rows) > 1 THEN NULL
            -- Deleting every copy of a duplicated row from the target is no repair, so only the source counts here.
            WHEN source_rows = 0 THEN 'source'
        END AS absent_from
    FROM {{ gaps }} AS gap
    JOIN {{ verdicts }} AS verdict USING ({{ key.columns }})
    LEFT JOIN (
        SELECT DISTINCT {{ key.columns }}, TRUE AS is_different FROM {{ still_different }}
    ) AS different USING ({{ key.columns }})
)

SELECT
    gap_id,
    CASE
        WHEN is_repaired THEN 'encontrado'
        WHEN absent_from IN UNNEST({{ complete_sides }}) THEN 'eliminado'
    END AS evidencia,
    absent_from,
    first_seen
FROM checked
