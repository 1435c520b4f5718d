-- A row for each invoice of the log whose id or uuid is among the `keys` and that has no open gap, as a candidate for
-- repair. Its values come from its latest row of the log. `left_out` is the reason not to send it, or NULL.
-- `uuid_original` and `id_original` are spelled as in the log, and not put in lower case. Only an out-of-date document
-- has an `expected_version`. Selection.other_records lists the columns that such a query must have.
SELECT
    {{ layer }} AS layer,
    rfc AS group_name,
    {{ kind }} AS kind,
    {{ now }} AS found_at,
    uuid,
    id,
    uuid_original,
    TRIM(id_original, {{ blanks }}) AS id_original,
    CAST(NULL AS TIMESTAMP) AS expected_version,
    -- The invoice is in the log already, so its message has arrived only when the log has more rows of it than now.
    COUNT(*) OVER (PARTITION BY id) AS rows_before,
    load_dts AS written_at,
    -- If it was a gap when this repair began, the repair's own lookup has since closed that gap, and it needs no
    -- message.
    IF(id IN UNNEST({{ ids_that_were_gaps }}), 'mended', NULL) AS left_out
FROM {{ log }}
WHERE
    (id IN UNNEST({{ keys }}) OR uuid IN UNNEST({{ keys }}))
    AND id IS NOT NULL AND uuid IS NOT NULL AND rfc IS NOT NULL
    {% if rfcs %}
    AND rfc IN UNNEST({{ rfcs }})
    {% endif %}
    AND id NOT IN (SELECT id FROM {{ chosen_gaps }} WHERE id IS NOT NULL)
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY load_dts DESC, rfc) = 1
