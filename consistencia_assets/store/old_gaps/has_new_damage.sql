-- Whether a name in `columnas` is not in `columnas_aceptadas`. It is false if either list is NULL.
EXISTS (
    SELECT 1
    FROM UNNEST(SPLIT(columnas, ',')) AS wrong_column
    WHERE STRPOS(CONCAT(',', columnas_aceptadas, ','), CONCAT(',', wrong_column, ',')) = 0
)
