-- The log's latest rows as a source of values. A row that is too new may not have reached its copy yet.
SELECT
    * EXCEPT (id_original), {clave} AS clave, TRIM(id_original, @blanks) AS id_original,
    CAST(NULL AS TIMESTAMP) AS createdat, COALESCE(load_dts < {due_before}, TRUE) AS due
FROM {latest}
