-- The model's rows as the engine takes the target in its second look.
-- A row without an RFC does not make its id present. Beside a row that has an RFC, however, it counts as a second copy.
SELECT
    id,
    rfc IS NOT NULL AND {{ scope.is_in_window }} AS in_window,
    TRUE AS due,
    IF(rfc IS NULL, NULL, {{ version }}) AS version
FROM {{ model_rows }}
WHERE id IS NOT NULL
QUALIFY COUNT(rfc) OVER (PARTITION BY id) > 0
