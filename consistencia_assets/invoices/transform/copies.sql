-- The model's side at the second look. A row without an RFC does not make its id present, but beside a row that has
-- one it is a second copy.
SELECT id, rfc IS NOT NULL AND {in_window} AS in_window, TRUE AS due, IF(rfc IS NULL, NULL, {version}) AS signature
FROM {model_look}
WHERE id IS NOT NULL
QUALIFY COUNT(rfc) OVER (PARTITION BY id) > 0
