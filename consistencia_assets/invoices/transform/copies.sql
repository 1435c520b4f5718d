-- The model's side of the second look: each of `model_rows` whose id counts as present in the model.
-- An id is present only if one of its rows has an RFC. Its rows without an RFC are then kept too, and make it a
-- duplicate. `version` is the row's `updatedat` in whole seconds.
SELECT
    id,
    rfc IS NOT NULL AND {{ scope.is_in_window }} AS in_window,
    TRUE AS due,
    IF(rfc IS NULL, NULL, {{ version }}) AS version
FROM {{ model_rows }}
WHERE id IS NOT NULL
QUALIFY COUNT(rfc) OVER (PARTITION BY id) > 0
