-- The source's rows whose keys the target lacks.
SELECT * FROM {{ rows }} WHERE {{ key.text }} IN (SELECT record_key FROM {{ findings }} WHERE kind = 'missing')
