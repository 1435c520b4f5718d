-- One side's rows for the findings that are shown, with each value as text. A key that is repeated gives five at most.
SELECT * FROM (
    SELECT {{ key.text }} AS record_key {% for column in columns %}, CAST({{ column }} AS STRING) AS {{ column }}{% endfor %}
    FROM {{ rows }}
)
WHERE record_key IN (SELECT record_key FROM {{ shown }})
QUALIFY ROW_NUMBER() OVER (PARTITION BY record_key) <= 5
