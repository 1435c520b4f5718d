SELECT uuid, CAST({total} AS STRING) AS total, CAST({currency} AS STRING) AS currency
FROM {logged}
WHERE uuid IN (SELECT uuid FROM {uuids})
QUALIFY ROW_NUMBER() OVER (PARTITION BY uuid ORDER BY load_dts DESC, updatedat DESC, rfc) = 1
