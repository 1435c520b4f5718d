SELECT *
FROM {differences} AS candidate
WHERE NOT EXISTS (SELECT 1 FROM {moved_out} AS gone WHERE gone.rfc = candidate.rfc AND gone.id = candidate.id)
