SELECT
    pair.gap_id,
    pair.uuid,
    pair.rfc,
    pair.issuedat,
    pair.load_dts,
    CASE
        WHEN present THEN 'presente'
        WHEN at_home THEN 'colision_otro_rfc'
        WHEN issuedat < @pruned_before AND (@retention_is_set OR pruned.hour IS NOT NULL) THEN 'podado'
        ELSE 'faltante'
    END AS verdict,
    out_of_date,
    present AND NOT at_home AS misplaced
FROM {located} AS pair
LEFT JOIN {pruned_hours} AS pruned
    ON pruned.own_index = {layers/ingestion/own_index.sql} AND pruned.hour = {layers/ingestion/hour_of_issue.sql}
