-- One row is one of the invoice `ids` that the log has, with the uuid and the date of issue of its latest row.
SELECT id, uuid, issuedat
FROM {{ log }}
WHERE id IN (SELECT id FROM {{ ids }}) AND uuid IS NOT NULL AND issuedat IS NOT NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY load_dts DESC, updatedat DESC, uuid) = 1
