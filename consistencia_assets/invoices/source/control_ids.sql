-- Invoices of the log that Syntage is likeliest to have: first those that it has just listed, then the newest.
WITH logged AS (
    SELECT rfc, id_original, load_dts, id IN (SELECT id FROM {invoices/listing/comparable.sql}) AS listed
    FROM {logged}
    WHERE id IS NOT NULL AND id NOT IN (SELECT id FROM {syntage_answers})
)

SELECT TRIM(id_original, @blanks) AS id_original
FROM logged
QUALIFY ROW_NUMBER() OVER (PARTITION BY rfc ORDER BY listed DESC, load_dts DESC) <= 2
ORDER BY listed DESC, load_dts DESC
LIMIT 10
