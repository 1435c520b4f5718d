-- The log's latest rows, as the target whose values are compared with Syntage's: a row for each key that is looked up
-- and each RFC under which the log has its id. `due` says whether this run may judge the row's values.
-- `only_counted` has the RFCs whose ids in the window were not listed, because both sides had as many.
SELECT
    logged.* EXCEPT (rfc),
    keys.rfc,
    -- A row that has only just been written may be newer than Syntage's listing, so it waits for the next run.
    COALESCE(logged.load_dts < {{ scope.settled_before }}, TRUE)
    -- But a later run lists an invoice outside the window, or of an RFC that is only counted, only if Syntage has just
    -- changed it. So such an invoice waits only if its `updatedat` is recent too.
    OR (
        (NOT logged.in_window OR keys.rfc IN UNNEST({{ only_counted }}))
        AND COALESCE(logged.updatedat < {{ scope.settled_before }}, TRUE)
    ) AS due
FROM {{ keys }} AS keys
JOIN {{ latest }} AS logged ON logged.id = keys.id
WHERE logged.uuid IS NOT NULL
