-- A row for each pair of uuid and RFC and each live document that may hold its values. That is a document with the
-- pair's RFC or, in a collision, the document that the pair's own index has under the invoice's other RFC. Such a
-- document has NULL as `due`. It can then show that a value was repaired, but opens no gap for this pair: if it is
-- wrong, the other RFC's pair reports that.
-- A collision can happen only in an index whose `ids_are_uuids`, since that index has one document for each uuid.
-- `is_in_an_accepted_index` is false for a document in the index of another large RFC, where nobody looks for it.
SELECT
    document.* EXCEPT (rfc),
    pair.rfc,
    document.rfc = pair.rfc AS is_its_own,
    own.rfc IS NOT NULL AS in_own_index,
    -- The pipeline may write the index before the log, so a document that has just changed is not judged yet.
    IF(
        document.rfc = pair.rfc,
        NOT COALESCE(document.updatedat BETWEEN {{ settling.lower }} AND {{ settling.end }}, FALSE),
        NULL
    ) AS due
FROM {{ pairs }} AS pair
JOIN {{ documents }} AS document ON document.uuid = pair.uuid
LEFT JOIN {{ own_indices }} AS own ON own.rfc = pair.rfc AND own.index_name = document.index_name
WHERE (document.rfc = pair.rfc AND {{ is_in_an_accepted_index }}) OR (own.ids_are_uuids AND document.rfc IS NOT NULL)
