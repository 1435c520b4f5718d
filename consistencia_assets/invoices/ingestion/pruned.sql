-- A row for each old and absent pair of uuid and RFC that the index has pruned. That was decided for each class of such
-- pairs, which share an own index, an hour of issue, and whether the log received them recently (`is_rewritten`).
SELECT uuid, rfc
FROM {{ old_and_absent }} AS pair
JOIN {{ pruned_classes }} AS pruned USING (own_index, hour, is_rewritten)
