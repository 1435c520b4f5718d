-- A row for each surplus ('excedente'): an id that the warehouse has, and that Syntage has shown it has at no date.
-- `troubles` has the RFCs whose listing could not be confirmed. They have no exact result, and so no findings.
SELECT rfc, id AS clave, id, uuid, 'excedente' AS tipo, FALSE AS is_outside
FROM {{ warehouse_ids }} AS stored
JOIN {{ verdicts }} AS verdict USING (id, rfc)
WHERE verdict.is_surplus AND rfc NOT IN (SELECT rfc FROM {{ troubles }})
