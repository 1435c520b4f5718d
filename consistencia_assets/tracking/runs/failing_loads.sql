-- A row for each feed whose latest load failed, and which has had no load or complete proof that worked since then.
-- `runs` is the ledger of runs, in which the result 'fallido' means failed.
SELECT layer
FROM {{ runs }}
WHERE mode = {{ load_mode }} OR (actual AND completo)
QUALIFY ROW_NUMBER() OVER (PARTITION BY layer ORDER BY recorded_at DESC) = 1 AND resultado = 'fallido'
