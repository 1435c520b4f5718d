-- A row for each pair of uuid and RFC that is looked up, which says where the index has it:
--   present: an accepted index has a document with this uuid and this RFC.
--   in_own_index: the RFC's own index has the invoice, perhaps under the other party's RFC. If it is not also `present`,
--     that is a collision, and no loss.
--   updatedat: when the pair's newest document last changed.
--   issuedat, load_dts, is_outside (the window): those of the pair's latest row in the log.
-- An RFC's own index is its dedicated one if it has one, and otherwise the shared one. An accepted index is any but the
-- dedicated index of another RFC, where nobody would look for the document.
WITH documents AS (
    SELECT index_name, uuid, rfc, updatedat FROM {{ live_documents }}
    {% if index_snapshot %}
    -- The live index was not searched for a uuid that the log lacks, so the snapshot's documents count too.
    UNION ALL
    SELECT index_name, uuid, rfc, updatedat FROM {{ index_snapshot }} WHERE uuid IN (SELECT uuid FROM {{ pairs }})
    {% endif %}
)

SELECT
    pair.uuid,
    pair.rfc,
    MAX(logged.issuedat) AS issuedat,
    MAX(logged.load_dts) AS load_dts,
    COALESCE(LOGICAL_OR(logged.is_outside), FALSE) AS is_outside,
    -- A pair that the log lacks is a surplus in whichever index it is.
    COUNT(IF(document.rfc = pair.rfc AND ({{ is_in_an_accepted_index }} OR logged.uuid IS NULL), 1, NULL)) > 0 AS present,
    -- Where a document's `_id` is the uuid, an index has room for only one document for both parties of an invoice.
    -- Only there does a document under the other party's RFC count.
    COUNT(IF(own.ids_are_uuids OR document.rfc = own.rfc, 1, NULL)) > 0 AS in_own_index,
    MAX(IF(document.rfc = pair.rfc AND {{ is_in_an_accepted_index }}, document.updatedat, NULL)) AS updatedat
FROM {{ pairs }} AS pair
LEFT JOIN {{ latest }} AS logged ON logged.uuid = pair.uuid AND logged.rfc = pair.rfc
LEFT JOIN documents AS document ON document.uuid = pair.uuid AND document.rfc IS NOT NULL
LEFT JOIN {{ own_indices }} AS own ON own.rfc = pair.rfc AND own.index_name = document.index_name
GROUP BY pair.uuid, pair.rfc
