-- A log's events, each with the reason why it is not judged, or NULL. A key is judged by its latest event. Latest events
-- that tie and have different values all stay, so that the key is `duplicated` and none of them is chosen by luck.
SELECT
    *,
    CASE
        WHEN NOT {has_key} THEN IF(in_window, NULL, 'outside_window')
        WHEN RANK() OVER (PARTITION BY {key} ORDER BY {latest_first}) > 1
            THEN IF({first_column} IS NULL, 'unordered', 'superseded')
        WHEN signature = LAG(signature) OVER (
            PARTITION BY {key} ORDER BY {latest_first}, signature, in_window DESC, due, group_name
        ) THEN 'superseded'
        WHEN NOT LOGICAL_OR(in_window) OVER (PARTITION BY {key} ORDER BY {latest_first}) THEN 'outside_window'
    END AS set_aside
FROM {events}
