-- A row for each invoice that is looked up, with its values at Syntage. `pair_values` then sets the log's beside them.
-- The values come from the run's listing or, for an open gap, from a request for that one invoice (`answers`). If both
-- have the invoice, the newer is taken. The log should have received a change when Syntage made it, so Syntage's
-- `updatedat` serves as `load_dts`. `settling` is the span of times in which a change is too new to judge.
SELECT *, id AS clave, NOT COALESCE(load_dts BETWEEN {{ settling.lower }} AND {{ settling.end }}, FALSE) AS due
FROM (
    SELECT
        rfc, id, uuid, issuedat, updatedat AS load_dts, createdat, uuid_original,
        TRIM(id_original, {{ blanks }}) AS id_original, is_outside, {{ columns }}
    FROM {{ listed }}
    WHERE id IN (SELECT id FROM {{ keys }})
    UNION ALL
    SELECT rfc, id, NULL, NULL, updatedat, NULL, NULL, NULL, FALSE, {{ columns }} FROM {{ answers }} WHERE NOT deleted
)
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY rfc, id ORDER BY load_dts DESC) = 1
