-- A condition: the id's latest row among those that dbt has had time for, so that an invoice which is
-- touched every day is still judged. An id with no such row yet is kept, as not due.
ROW_NUMBER() OVER (
    PARTITION BY id
    ORDER BY COALESCE(load_dts < @due_before, TRUE) DESC, load_dts DESC, updatedat DESC, issuedat DESC, rfc, uuid
) = 1
