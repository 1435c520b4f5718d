-- A row for each of the `gaps` whose key the source has, with that row's values as v0, v1 and so on.
SELECT gaps.gap_id, source_rows.*
FROM {{ gaps }} AS gaps
JOIN {{ rows }} AS source_rows USING ({{ key.columns }})
