-- The log has an id if it has it under any RFC. A row that was just written may be newer than Syntage's listing.
-- Outside the window, or in one that was only counted, it waits only if Syntage has just changed the invoice too, since
-- no later run would list it otherwise.
SELECT
    logged.* EXCEPT (rfc),
    sought.rfc,
    COALESCE(logged.load_dts < @settled_before, TRUE)
    OR (
        (NOT logged.in_window OR sought.rfc IN UNNEST(@only_counted))
        AND COALESCE(logged.updatedat < @settled_before, TRUE)
    ) AS due
FROM {sought} AS sought
JOIN {latest} AS logged ON logged.id = sought.id
WHERE logged.uuid IS NOT NULL
