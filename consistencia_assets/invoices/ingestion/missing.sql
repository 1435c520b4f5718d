SELECT
    pair.rfc,
    pair.uuid AS clave,
    pair.uuid,
    logged.id,
    latest.issuedat,
    latest.load_dts,
    latest.is_outside,
    CAST(NULL AS TIMESTAMP) AS createdat,
    -- By the first row: a later event does not make an old loss a load in progress.
    IF(MIN(logged.load_dts) OVER (PARTITION BY pair.uuid, pair.rfc) >= @settled_before, 'backfill_probable', 'gap')
        AS diagnostico,
    logged.uuid_original,
    IF(logged.id IS NULL, NULL, TRIM(logged.id_original, @blanks)) AS id_original
FROM {verdicts} AS pair
JOIN {latest} AS latest ON latest.uuid = pair.uuid AND latest.rfc = pair.rfc
JOIN {log_look} AS logged ON logged.uuid = pair.uuid AND logged.rfc = pair.rfc AND logged.issuedat IS NOT NULL
WHERE
    pair.is_missing
    AND NOT EXISTS (SELECT 1 FROM {pruned} AS pruned WHERE pruned.uuid = pair.uuid AND pruned.rfc = pair.rfc)
-- The latest row that has an id, which a repair needs.
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY pair.uuid, pair.rfc
    ORDER BY logged.id IS NULL, logged.load_dts DESC, logged.issuedat DESC, logged.updatedat DESC, logged.id
) = 1
