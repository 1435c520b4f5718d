-- One row is one of the `uuids` that the log has, with the total and the currency of its latest row, as text.
SELECT uuid, CAST({{ total }} AS STRING) AS total, CAST({{ currency }} AS STRING) AS currency
FROM {{ log }}
WHERE uuid IN (SELECT uuid FROM {{ uuids }})
QUALIFY ROW_NUMBER() OVER (PARTITION BY uuid ORDER BY load_dts DESC, updatedat DESC, rfc) = 1
