SELECT
    {folded item.rfc} AS rfc,
    {folded item.id} AS id,
    CAST(item.id AS STRING) AS id_original
FROM {items} AS item
