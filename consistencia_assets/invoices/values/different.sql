-- The keys that the run judges with a difference that has outlasted the settle buffer, as sightings.
SELECT
    rfc, clave, 'diferente' AS tipo, uuid, id, issuedat, load_dts, createdat, 'gap' AS diagnostico, uuid_original,
    id_original, columnas, is_outside
FROM {value_pairs} AS pair
JOIN {invoices/values/wrong_columns.sql} AS wrong USING ({key})
JOIN (SELECT {key} FROM {verdicts} WHERE counts_in_source) AS counted USING ({key})
WHERE due AND {judged}
