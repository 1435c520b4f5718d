SELECT
    COUNT(*) AS all_rows,
    COUNT(IF({is_live}, 1, NULL)) AS live_rows,
    COUNT(IF({is_live} AND {is_read_again}, 1, NULL)) AS read_again,
    {highest} AS highest
FROM {target} AS stored
