-- By RFC, the gaps that the new sightings open and that no load in progress explains.
SELECT rfc, COUNT(*) AS nuevos
FROM {new_sightings}
WHERE diagnostico = 'gap' AND gap_id NOT IN (SELECT gap_id FROM {open_gaps})
GROUP BY rfc
ORDER BY nuevos DESC, rfc
