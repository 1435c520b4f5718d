-- Elasticsearch gives each write to a shard a sequence number, and a part is a range of `part_size` (240) such numbers.
-- `documents` has the documents of the kept listing, and those that have changed since. The presumed ones among them
-- (`is_presumed`) are thought to be in the index and in the window now, which is yet to be proved.
-- This gives a row for each part, with its presumed documents' numbers. The cluster is then asked whether it has
-- exactly these numbers.
--   word0 to word3: the numbers as a bitmap, in four words of 60 bits, which stay clear of an INT64's sign bit.
--   documents: how many presumed documents the part has.
--   repeats: two rows have the same number. This counts the rows that are not presumed too, since they may still exist.
-- An index whose listing cannot be kept is listed without numbers. All such documents are counted in one row, whose
-- shard_id is NULL.
WITH words AS (
    SELECT
        shard_id,
        part,
        word,
        COUNT(IF(is_presumed, 1, NULL)) AS documents,
        BIT_OR(IF(is_presumed, flag, 0)) AS bits,
        COUNT(*) > BIT_COUNT(BIT_OR(flag)) AS repeats
    FROM (
        SELECT
            shard_id, is_presumed, DIV(seq_no, {{ part_size }}) AS part, DIV(MOD(seq_no, {{ part_size }}), 60) AS word,
            CAST(1 AS INT64) << MOD(seq_no, 60) AS flag
        FROM {{ documents }}
    )
    GROUP BY shard_id, part, word
)

SELECT
    shard_id,
    part,
    CAST(SUM(documents) AS INT64) AS documents,
    LOGICAL_OR(repeats) AS repeats,
    MAX(IF(word = 0, bits, 0)) AS word0,
    MAX(IF(word = 1, bits, 0)) AS word1,
    MAX(IF(word = 2, bits, 0)) AS word2,
    MAX(IF(word = 3, bits, 0)) AS word3
FROM words
GROUP BY shard_id, part
