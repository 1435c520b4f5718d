SELECT id, uuid, issuedat
FROM {logged}
WHERE id IN (SELECT id FROM {ids}) AND uuid IS NOT NULL AND issuedat IS NOT NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY load_dts DESC, updatedat DESC, uuid) = 1
