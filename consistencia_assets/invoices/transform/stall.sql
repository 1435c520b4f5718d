-- One row, which says when the model `last_advanced` and whether it `has_stalled`.
-- The model does not say when it was built, so it has advanced as far as the newest row of the log that it has.
-- It has stalled if, after that, the log received something that is due in the model by now and is not there.
-- `version` is a row's `updatedat` in whole seconds. What the log received before `due_before` is due in the model.
WITH in_log AS (
    -- An event that is delivered again brings nothing new, so each version counts from its first row.
    SELECT id, COALESCE({{ version }}, 0) AS version, MIN(load_dts) AS received_at
    FROM {{ log }}
    WHERE id IS NOT NULL AND rfc IS NOT NULL
    GROUP BY 1, 2
),

in_model AS (SELECT id, MAX(COALESCE({{ version }}, 0)) AS version FROM {{ model }} GROUP BY id),

times AS (
    SELECT
        MAX(IF(in_model.version = in_log.version, received_at, NULL)) AS last_advanced,
        MAX(IF(COALESCE(in_model.version < in_log.version, TRUE) AND received_at < {{ due_before }}, received_at, NULL))
            AS last_due_and_absent
    FROM in_log
    LEFT JOIN in_model ON in_model.id = in_log.id
)

SELECT last_advanced, COALESCE(last_due_and_absent > last_advanced, FALSE) AS has_stalled FROM times
