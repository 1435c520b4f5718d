-- The index's snapshot as the first pass takes it. A pair is a suspect if its `version` here is lower than in the log.
-- The `version` is the document's `updatedat` in seconds since 1970, or -1 if it has none.
-- An RFC's own index is here the one in which its invoices belong: its dedicated index, or else the shared one.
-- `own_indices.by_owner` has a row for each such index, whose `own_index` is its RFC, or '' for the shared one.
SELECT
    document.uuid,
    document.rfc,
    document.signature,
    CASE
        -- A document outside its RFC's own index is always a suspect, since the log's versions are at least -1.
        WHEN own.index_name IS NULL THEN -2
        WHEN own.has_updatedat THEN COALESCE({{ version }}, -1)
        -- An index without `updatedat` counts as being from the year 10000, or every one of its pairs would be a suspect.
        ELSE 253402300800
    END AS version
FROM {{ documents }} AS document
-- These joins read lists, whose small size DuckDB can foresee. It cannot foresee the size of own_indices.sql, which
-- maps RFCs to indices for other queries, and would then build its hash table from the millions of documents.
LEFT JOIN (SELECT rfc FROM UNNEST({{ own_indices.dedicated_rfcs }}) AS rfc) AS dedicated ON dedicated.rfc = document.rfc
LEFT JOIN {{ own_indices.by_owner }} AS own
    ON own.own_index = COALESCE(dedicated.rfc, '') AND own.index_name = document.index_name
