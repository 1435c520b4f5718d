-- A row for each pair of uuid and RFC that the index lacks and has not pruned, with the columns that its gap needs.
-- `log_rows` has all the log's rows of the pair, and `latest` only the latest of them.
-- `pruned` has the pairs that the index has deleted for their age. `is_outside` means outside the window.
-- A pair's `diagnostico` is 'backfill_probable' if the pipeline may still be writing it, and otherwise 'gap'.
SELECT
    pair.rfc,
    pair.uuid AS clave,
    pair.uuid,
    logged.id,
    latest.issuedat,
    latest.load_dts,
    latest.is_outside,
    CAST(NULL AS TIMESTAMP) AS createdat,
    -- A pair whose first row has only just been written is probably still being loaded. A later event does not make an
    -- old loss look like that, which is why the first row decides.
    IF(
        MIN(logged.load_dts) OVER (PARTITION BY pair.uuid, pair.rfc) >= {{ scope.settled_before }},
        'backfill_probable',
        'gap'
    ) AS diagnostico,
    logged.uuid_original,
    IF(logged.id IS NULL, NULL, TRIM(logged.id_original, {{ blanks }})) AS id_original
FROM {{ verdicts }} AS pair
JOIN {{ latest }} AS latest ON latest.uuid = pair.uuid AND latest.rfc = pair.rfc
JOIN {{ log_rows }} AS logged ON logged.uuid = pair.uuid AND logged.rfc = pair.rfc AND logged.issuedat IS NOT NULL
WHERE
    pair.is_missing
    AND NOT EXISTS (SELECT 1 FROM {{ pruned }} AS pruned WHERE pruned.uuid = pair.uuid AND pruned.rfc = pair.rfc)
-- A repair needs Syntage's id, so that is taken from the latest row that has one.
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY pair.uuid, pair.rfc
    ORDER BY logged.id IS NULL, logged.load_dts DESC, logged.issuedat DESC, logged.updatedat DESC, logged.id
) = 1
