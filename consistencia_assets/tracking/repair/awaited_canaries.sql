-- One row is a canary of the latest pass of repairs that sent its canaries and nothing more, with those columns of a
-- Candidate (candidate.py) that are needed to watch for it. `stopped_canaries` has the canaries of all such passes.
-- The query reads the sightings of all gaps, closed ones too, because a canary that the pipeline wrote to the wrong
-- place may have closed its gap, and has still not arrived where it belongs.
SELECT
    layer,
    MAX(rfc) AS group_name,
    -- Sightings from the first release have no `tipo`, and were all of missing records.
    MAX(COALESCE(tipo, 'faltante')) AS kind,
    MIN(run_at) AS found_at,
    gap_id,
    MAX(uuid) AS uuid,
    MAX(id) AS id,
    MAX(uuid_original) AS uuid_original
FROM {{ sightings }}
WHERE gap_id IN (
    SELECT gap_id FROM {{ stopped_canaries }} WHERE sent_at = (SELECT MAX(sent_at) FROM {{ stopped_canaries }})
)
GROUP BY gap_id, layer
