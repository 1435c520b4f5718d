SELECT
    LOWER(TRIM(CAST(item.rfc AS STRING), @blanks)) AS rfc,
    NULLIF(LOWER(TRIM(CAST(item.id AS STRING), @blanks)), '') AS id,
    CAST(item.id AS STRING) AS id_original
FROM {items} AS item
