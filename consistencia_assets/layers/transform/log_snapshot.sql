-- Each id's latest row among those that dbt has had time for, so that an invoice which is touched
-- every day is still judged. An id with no such row yet is kept, as not due.
SELECT rfc, id, uuid, issuedat, updatedat, load_dts, due
FROM (SELECT *, COALESCE(load_dts < @due_before, TRUE) AS due FROM {store/log_rows.sql})
WHERE id IS NOT NULL AND uuid IS NOT NULL AND rfc IS NOT NULL AND issuedat IS NOT NULL
QUALIFY
    ROW_NUMBER() OVER (
        PARTITION BY id ORDER BY due DESC, load_dts DESC, updatedat DESC NULLS LAST, issuedat DESC, rfc, uuid
    ) = 1
    AND issuedat >= @window_lower AND issuedat < @window_end
    AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
