-- A row for each row of the users' table of line items. `folded` trims a key and puts it in lower case.
SELECT
    {{ folded('item.rfc') }} AS rfc,
    {{ folded('item.id') }} AS id,
    {{ as_text('item.id') }} AS id_original
FROM {{ table }} AS item
