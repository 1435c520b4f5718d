-- The rows of a side that is a log of events, each with `set_aside`: the reason why it is not judged, or NULL.
-- A key is judged by its latest event. `latest_first` sorts a key's events, and `first_column` is the first column of
-- that order. When the latest events tie and have different values, they all stay. The key is then reported as
-- `duplicated`, so that none of them is chosen by luck.
-- Any earlier event is 'superseded', or 'unordered' if it has NULL in `first_column`. A row with NULL in its key
-- belongs to no key, so no other row can supersede it.
SELECT
    *,
    CASE
        WHEN NOT {{ key.is_complete }} THEN IF(in_window, NULL, 'outside_window')
        WHEN RANK() OVER (PARTITION BY {{ key.columns }} ORDER BY {{ latest_first }}) > 1
            THEN IF({{ first_column }} IS NULL, 'unordered', 'superseded')
        -- Of the latest events that have equal values, only the first stays.
        WHEN signature = LAG(signature) OVER (
            PARTITION BY {{ key.columns }} ORDER BY {{ latest_first }}, signature, in_window DESC, due, group_name
        ) THEN 'superseded'
        WHEN NOT LOGICAL_OR(in_window) OVER (PARTITION BY {{ key.columns }} ORDER BY {{ latest_first }}) THEN 'outside_window'
    END AS set_aside
FROM {{ events }}
