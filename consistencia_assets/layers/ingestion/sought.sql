-- The pairs in doubt, and the open gaps.
SELECT CAST(NULL AS STRING) AS gap_id, pair.uuid, pair.rfc, pair.issuedat, pair.updatedat, pair.load_dts
FROM {log_snapshot} AS pair
JOIN {suspects} AS suspect ON suspect.uuid = pair.uuid AND suspect.rfc = pair.rfc AND suspect.in_doubt
WHERE NOT EXISTS (SELECT 1 FROM {moved_out} AS gone WHERE gone.uuid = pair.uuid AND gone.rfc = pair.rfc)
UNION ALL
SELECT * FROM {layers/ingestion/sought_gaps.sql}
