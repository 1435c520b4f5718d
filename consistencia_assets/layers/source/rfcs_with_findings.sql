-- The RFCs that did not match in a published run.
SELECT rfc
FROM {published_detail}
WHERE CAST(run_at AS TIMESTAMP) = @published_at AND run_id = @published_id AND cuadra IS NOT TRUE
