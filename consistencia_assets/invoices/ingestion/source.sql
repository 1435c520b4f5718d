-- A version of -1 is older than any, and -2 marks a document that is not in its RFC's own index.
SELECT uuid, rfc, COALESCE(IF(load_dts >= @settled_before, NULL, {version}), -1) AS signature FROM {log_snapshot}
