-- The log's latest row of each pair, as the engine takes the source in its second look.
-- `is_outside` marks a recent write: a pair outside the window that the run judges too. For the engine, it is therefore
-- `in_window`. The `version` is the row's `updatedat`, in seconds since 1970. A row that has not settled gets none, so
-- that its document cannot be found out of date.
SELECT
    uuid, rfc, in_window OR is_outside AS in_window, TRUE AS due,
    IF(load_dts >= {{ scope.settled_before }}, NULL, {{ version }}) AS version
FROM {{ latest }}
