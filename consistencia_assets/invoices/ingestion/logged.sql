-- The log's latest row of each pair, as the engine takes the source in its second look.
-- The run also covers a pair that `is_outside` the window, since that means that it was written recently. A row that has
-- not settled has no version, so its document cannot be found out of date.
SELECT
    uuid, rfc, in_window OR is_outside AS in_window, TRUE AS due,
    IF(load_dts >= {{ scope.settled_before }}, NULL, {{ version }}) AS version
FROM {{ latest }}
