-- Each leftover of the source beside each leftover of the target that may equal it, with both rows' values.
SELECT {% for columns in paired %}{{ columns }}, {% endfor %} source.k0 AS source_name, target.k0 AS target_name
FROM {{ source }} AS source
JOIN {{ target }} AS target USING (likeness)
