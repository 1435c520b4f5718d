-- Syntage's ids of up to ten invoices that the log received last, each of another RFC.
SELECT TRIM(id_original, {{ blanks }}) AS id_original
FROM {{ log }}
WHERE uuid IS NOT NULL AND rfc IS NOT NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY rfc ORDER BY load_dts DESC) = 1
ORDER BY load_dts DESC
LIMIT 10
