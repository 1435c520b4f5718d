-- The model's rows that lack an id or an RFC and go to the quarantine: those of the window, and those of any date whose
-- id the model has more than once.
SELECT id, rfc, issuedat
FROM {{ model_rows }}
WHERE
    (id IS NULL OR rfc IS NULL)
    AND ({{ scope.is_in_window }} OR id IN (SELECT id FROM {{ model_rows }} GROUP BY id HAVING COUNT(*) > 1))
    AND {{ scope.is_wanted_rfc }}
