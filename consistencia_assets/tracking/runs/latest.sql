-- The rows of `runs` that health needs, oldest first: every run that failed ('fallido'), so that failures in a row can
-- be counted, and the latest success of each kind. An earlier success says nothing that a later one does not.
-- Two runs are of one kind if they have the same layer and mode, and the same systems answered them.
-- `position` grows in the order in which the rows were stored.
SELECT *
FROM {{ runs }}
WHERE TRUE
QUALIFY
    resultado = 'fallido'
    OR ROW_NUMBER() OVER (
        PARTITION BY layer, mode, actual, answered, resultado = 'fallido' ORDER BY run_at DESC, position DESC
    ) = 1
ORDER BY run_at, position
