-- The presumed documents, with those of each part of a shard that failed its proof replaced by a fresh listing of it.
-- A part is a range of `part_size` sequence numbers. Besides the documents, `relisted` has one marker row for each such
-- part, with no index_name and with the part's number as its seq_no. So a part is replaced even if it is empty now.
-- The presumed documents are the kept and the changed ones that were presumed to be in the index's window now.
SELECT * FROM {{ relisted }} WHERE index_name IS NOT NULL
UNION ALL
SELECT presumed.*
FROM {{ presumed }} AS presumed
-- This is a join because for NOT EXISTS, DuckDB would first store every presumed row.
LEFT JOIN (SELECT shard_id, seq_no AS part FROM {{ relisted }} WHERE index_name IS NULL) AS marker
    ON marker.shard_id = presumed.shard_id AND marker.part = DIV(presumed.seq_no, {{ part_size }})
WHERE marker.part IS NULL
