SELECT
    {key item.rfc} AS rfc,
    {key item.id} AS id,
    CAST(item.id AS STRING) AS id_original
FROM {items} AS item
