-- The log's latest rows as the source of values, in the columns that `pair_values` takes.
-- `clave` is the column that names the invoice in a gap. A row is `due` once it has had time to reach the copy.
SELECT
    * EXCEPT (id_original),
    {{ clave }} AS clave,
    TRIM(id_original, {{ blanks }}) AS id_original,
    CAST(NULL AS TIMESTAMP) AS createdat,
    COALESCE(load_dts < {{ due_before }}, TRUE) AS due
FROM {{ latest }}
