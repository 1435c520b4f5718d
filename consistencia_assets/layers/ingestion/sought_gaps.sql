SELECT gap_id, uuid, rfc, issuedat, CAST(NULL AS TIMESTAMP) AS updatedat, load_dts FROM {open_gaps}
