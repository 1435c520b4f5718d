-- The log's snapshot as the first pass takes it. A pair is a suspect if its document has a lower `version` than this.
-- A row that has not settled, or has no `updatedat`, gets -1. Any document in the index where its RFC belongs then
-- passes, while a document in another index, to which target.sql gives -2, is still a suspect.
-- The `version` is the row's `updatedat`, in seconds since 1970.
SELECT
    uuid, rfc, signature,
    COALESCE(IF(load_dts >= {{ scope.settled_before }}, NULL, {{ version }}), -1) AS version
FROM {{ log_snapshot }}
