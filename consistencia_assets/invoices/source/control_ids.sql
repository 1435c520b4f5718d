-- Up to ten ids of the log that Syntage is most likely to have, at most two of each RFC. If Syntage has none of them,
-- the API key is another account's. The ids that Syntage has just listed come first, and then the newest.
-- The ids in `answers` are left out, because this run has looked them up in Syntage already.
-- `id_original` is the id as the log spells it, whereas `id` is in lower case.
WITH logged AS (
    SELECT rfc, id_original, load_dts, id IN (SELECT id FROM {{ listed }}) AS is_listed
    FROM {{ log }}
    WHERE id IS NOT NULL AND id NOT IN (SELECT id FROM {{ answers }})
)

SELECT TRIM(id_original, {{ blanks }}) AS id_original
FROM logged
QUALIFY ROW_NUMBER() OVER (PARTITION BY rfc ORDER BY is_listed DESC, load_dts DESC) <= 2
ORDER BY is_listed DESC, load_dts DESC
LIMIT 10
