-- A row for each document of the index's window: the `presumed` ones, corrected by `relisted`.
-- `presumed` has what the window should hold, going by the kept listing and the writes since. That was proved against
-- each shard in parts, which are ranges of `part_size` sequence numbers, and `relisted` is a fresh listing of the parts
-- that failed. Besides the documents, `relisted` has one marker row for each failed part, with no index_name and with
-- the part's number as its seq_no. So a part is replaced even if it is empty now.
SELECT *, FALSE AS is_kept FROM {{ relisted }} WHERE index_name IS NOT NULL
UNION ALL
SELECT presumed.*
FROM {{ presumed }} AS presumed
-- This is a join because for NOT EXISTS, DuckDB would first store every presumed row.
LEFT JOIN (SELECT shard_id, seq_no AS part FROM {{ relisted }} WHERE index_name IS NULL) AS marker
    ON marker.shard_id = presumed.shard_id AND marker.part = DIV(presumed.seq_no, {{ part_size }})
WHERE marker.part IS NULL
