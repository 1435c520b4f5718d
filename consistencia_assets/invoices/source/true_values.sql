-- Syntage's values of the ids that are sought: from its listing or else, for a gap, from a look-up. A change should
-- have been written to the log when Syntage made it, so that time is its `load_dts`.
SELECT *, id AS clave, NOT COALESCE(load_dts BETWEEN @settled_before AND @settling_until, FALSE) AS due
FROM (
    SELECT rfc, id, uuid, issuedat, updatedat AS load_dts, createdat, uuid_original, id_original, is_outside, {columns}
    FROM {invoices/source/listed_values.sql}
    WHERE id IN (SELECT id FROM {sought})
    UNION ALL
    SELECT rfc, id, NULL, NULL, updatedat, NULL, NULL, NULL, FALSE, {columns} FROM {syntage_answers} WHERE NOT deleted
)
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY rfc, id ORDER BY load_dts DESC) = 1
