-- Each pair's live documents. Another party's can show that a value is mended, but opens no gap: its own pair does.
SELECT
    document.* EXCEPT (rfc),
    pair.rfc,
    document.rfc = pair.rfc AS is_its_own,
    own.rfc IS NOT NULL AS in_own_index,
    -- The pipeline may write the index before the log.
    IF(
        document.rfc = pair.rfc, NOT COALESCE(document.updatedat BETWEEN @settled_before AND @settling_until, FALSE), NULL
    ) AS due
FROM {sought} AS pair
JOIN {index_look} AS document ON document.uuid = pair.uuid
LEFT JOIN {own_indices} AS own ON own.rfc = pair.rfc AND own.index_name = document.index_name
WHERE (document.rfc = pair.rfc AND {invoices/ingestion/is_read_there.sql}) OR (own.ids_are_uuids AND document.rfc IS NOT NULL)
