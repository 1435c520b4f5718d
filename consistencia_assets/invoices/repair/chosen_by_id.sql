-- The invoices of the log that are named and have no open gap, in the shape of chosen gaps.
SELECT
    CAST(NULL AS STRING) AS gap_id,
    @layer AS layer,
    logged.rfc,
    logged.uuid,
    logged.id,
    logged.uuid_original,
    TRIM(logged.id_original, @blanks) AS id_original,
    @now AS found_at,
    COALESCE(sent.intentos, 0) AS intentos,
    CAST(NULL AS TIMESTAMP) AS updatedat,
    CASE
        WHEN logged.id IN UNNEST(@were_gaps) THEN 'mended'
        WHEN logged.load_dts < @written_since THEN 'written_earlier'
        WHEN sent.is_on_its_way THEN 'on_their_way'
    END AS left_out,
    'named' AS tipo,
    COUNT(*) OVER (PARTITION BY logged.id) AS logged_rows
FROM {logged} AS logged
LEFT JOIN {invoices/repair/sent_without_a_gap.sql} AS sent ON sent.rfc = logged.rfc AND sent.uuid = logged.uuid
WHERE
    (logged.id IN UNNEST(@ids) OR logged.uuid IN UNNEST(@ids))
    AND logged.id IS NOT NULL AND logged.uuid IS NOT NULL AND logged.rfc IS NOT NULL
    AND (@all_groups OR logged.rfc IN UNNEST(@groups))
    AND logged.id NOT IN (SELECT id FROM {invoices/repair/chosen_gaps.sql} WHERE id IS NOT NULL)
QUALIFY ROW_NUMBER() OVER (PARTITION BY logged.id ORDER BY logged.load_dts DESC, logged.rfc) = 1
