-- A row for each invoice whose document a run found out of date (`desactualizado`) or in the wrong index
-- (`indice_incorrecto`), as a candidate for repair. Its values come from its latest row of the log. `left_out` is the
-- reason not to send it, or NULL, and `written_at` is when that row reached the log. The other columns are those of a
-- Candidate (tracking/repair/candidate.py), a record for which a repair may send a message.
WITH anomalous AS (
    SELECT rfc, uuid, LOGICAL_OR(tipo = 'desactualizado') AS is_out_of_date
    FROM {{ anomalies }}
    WHERE
        tipo IN ('desactualizado', 'indice_incorrecto')
        {% if rfcs %}
        AND rfc IN UNNEST({{ rfcs }})
        {% endif %}
        -- A document that also has an open gap, as for a wrong value, is sent as that gap and not a second time.
        AND CONCAT(rfc, ' ', uuid) NOT IN (SELECT CONCAT(rfc, ' ', clave) FROM {{ gap_states }})
    GROUP BY rfc, uuid
)

SELECT
    {{ layer }} AS layer,
    logged.rfc AS group_name,
    {{ kind }} AS kind,
    {{ run_at }} AS found_at,
    logged.uuid,
    logged.id,
    logged.uuid_original,
    TRIM(logged.id_original, {{ blanks }}) AS id_original,
    -- A document that is out of date is right again once it has the log's version.
    IF(anomalous.is_out_of_date, logged.updatedat, NULL) AS expected_version,
    0 AS rows_before,
    logged.load_dts AS written_at,
    IF(logged.id IS NULL, 'without_id', NULL) AS left_out
FROM {{ log }} AS logged
JOIN anomalous ON anomalous.rfc = logged.rfc AND anomalous.uuid = logged.uuid
WHERE logged.issuedat IS NOT NULL
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY logged.rfc, logged.uuid ORDER BY logged.load_dts DESC, logged.issuedat DESC, logged.updatedat DESC
) = 1
