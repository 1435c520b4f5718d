-- A document with a wrong value is there already, and reindex never overwrites.
SELECT rfc, uuid
FROM {tracking/gaps/states.sql}
WHERE layer = 'ingestion' AND tipo = 'faltante' AND NOT aceptado AND rfc IN UNNEST(@groups)
