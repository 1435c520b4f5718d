-- One row is a record that a repair is about although it has no gap, such as a document that is out of date. It has the
-- same columns as chosen_gaps.sql: `left_out` is the reason why it is not to be sent, or NULL if it is to be sent.
-- `tag` labels this repair's messages, and is empty if the person gave none.
-- Such a record has no gap_id, so its earlier attempts are found by the ledger's columns `rfc` and `uuid`.
WITH earlier AS (
    SELECT
        rfc,
        uuid,
        COUNT(*) AS attempts,
        -- A message is on its way until it is overdue. A tag that the record has not had sends it again all the same.
        MAX(sent_at) > {{ overdue_before }}
        AND ({{ tag }} = '' OR LOGICAL_OR(LOWER(tag) = LOWER({{ tag }}))) AS is_on_its_way
    FROM {{ attempts }}
    WHERE gap_id IS NULL
    GROUP BY rfc, uuid
)

SELECT
    selected.layer,
    selected.group_name,
    selected.kind,
    selected.found_at,
    CAST(NULL AS STRING) AS gap_id,
    CAST(NULL AS STRING) AS record_key,
    COALESCE(earlier.attempts, 0) AS attempts,
    selected.uuid,
    selected.id,
    selected.uuid_original,
    selected.id_original,
    selected.expected_version,
    selected.rows_before,
    CASE
        WHEN selected.left_out IS NOT NULL THEN selected.left_out
        WHEN selected.written_at < {{ written_since }} THEN 'written_earlier'
        WHEN earlier.is_on_its_way THEN 'on_their_way'
    END AS left_out
FROM {{ selected }} AS selected
LEFT JOIN earlier ON earlier.rfc = selected.group_name AND earlier.uuid = selected.uuid
