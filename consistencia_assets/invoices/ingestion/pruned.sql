-- A row for each old and absent pair of uuid and RFC whose class, as old_and_absent.sql defines it, has been pruned.
SELECT uuid, rfc
FROM {{ old_and_absent }} AS pair
JOIN {{ pruned_classes }} AS pruned USING (own_index, hour, is_rewritten)
