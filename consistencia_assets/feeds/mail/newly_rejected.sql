SELECT @layer AS source, error, record
FROM {rejected} AS found
WHERE NOT EXISTS (SELECT 1 FROM {known} AS known WHERE JSON_VALUE(known.record, '$._rejection') = found.id)
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY record) = 1
