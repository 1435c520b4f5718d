-- A row for each record that Syntage gave in a listing that was proved complete. An id may still be there twice.
-- A listing here is one try at reading an RFC's records, and the column `listing` has its serial number.
-- `folded` trims a key and puts it in lower case, and the columns that end in _original keep it as it was written.
--   is_comparable: it has every key that is needed. An invoice needs a uuid and a date, and a line item only its id.
--   is_outside: it is an invoice that was issued outside the window, and was listed because it was written recently.
SELECT
    *,
    {% if window %}
    id IS NOT NULL AND uuid IS NOT NULL AND issuedat IS NOT NULL AS is_comparable,
    COALESCE(issuedat < {{ window.lower }} OR issuedat >= {{ window.end }}, FALSE) AS is_outside
    {% else %}
    id IS NOT NULL AS is_comparable,
    FALSE AS is_outside
    {% endif %}
FROM (
    SELECT
        * EXCEPT (id, uuid),
        {{ folded('record.id') }} AS id,
        {{ folded('record.uuid') }} AS uuid,
        record.id AS id_original,
        record.uuid AS uuid_original
    FROM {{ records }} AS record
    WHERE listing IN (SELECT listing FROM {{ complete_listings }})
)
