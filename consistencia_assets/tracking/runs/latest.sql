-- An earlier success says nothing of the present that a later one of the same kind does not.
SELECT *
FROM {runs}
WHERE TRUE
QUALIFY
    resultado = 'fallido'
    OR ROW_NUMBER() OVER (
        PARTITION BY layer, mode, actual, answered, resultado = 'fallido' ORDER BY run_at DESC, position DESC
    ) = 1
ORDER BY run_at, position
