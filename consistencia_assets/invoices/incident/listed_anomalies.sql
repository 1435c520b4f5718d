-- One row is an anomaly that a run of the layer published, and `tipo` is its kind. Not every layer stores both a uuid
-- and an id, so one that is not among the table's `stored_columns` is NULL.
SELECT
    {{ layer }} AS layer,
    tipo,
    rfc,
    {% if "uuid" in stored_columns %} uuid {% else %} CAST(NULL AS STRING) {% endif %} AS uuid,
    {% if "id" in stored_columns %} id {% else %} CAST(NULL AS STRING) {% endif %} AS id,
    run_at
FROM {{ anomalies }}
{% if rfcs %}
WHERE rfc IN UNNEST({{ rfcs }})
{% endif %}
