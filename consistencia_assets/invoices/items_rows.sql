SELECT
    {folded item.rfc} AS rfc,
    {folded item.id} AS id,
    {text item.id} AS id_original
FROM {items} AS item
