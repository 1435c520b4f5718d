-- Each part that was listed again has a row with no index, so that it is replaced even if nothing is left in it.
SELECT * FROM {index_parts} WHERE index_name IS NOT NULL
UNION ALL
SELECT presumed.*
FROM {invoices/ingestion/presumed.sql} AS presumed
-- For NOT EXISTS, DuckDB would store every row first.
LEFT JOIN (SELECT shard_id, seq_no AS part FROM {index_parts} WHERE index_name IS NULL) AS again
    ON again.shard_id = presumed.shard_id AND again.part = DIV(presumed.seq_no, @part)
WHERE again.part IS NULL
