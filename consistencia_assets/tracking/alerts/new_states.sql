-- A row for the ledger of alerts for each of `rows`, which are values from Python. A parameter cannot be NULL, so a
-- state that changed without a message is given an empty title and body, which become NULL here.
-- `secuencia` is the row's serial number among those of its subject, which is a layer or a job.
{% for subject, number, message, state in rows %}
SELECT
    {{ subject }} AS subject, {{ number }} AS secuencia, {{ recorded_at }} AS recorded_at,
    NULLIF({{ message.title }}, '') AS title, NULLIF({{ message.body }}, '') AS body, {{ state }} AS state
{% if not loop.last %}
UNION ALL
{% endif %}
{% endfor %}
