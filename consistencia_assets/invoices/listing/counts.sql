-- The counts of the detail that are not numbers of findings. Each row has an RFC, the `name` of a count, and a number
-- `n` to add to it. They count Syntage's ids in the window (`syntage_count`) and outside it (`fuera_de_ventana`), and
-- the ids of the target, which is the log or the table of line items (`bq_count`).
-- `listed` has the records that Syntage gave, and `rfcs` has each RFC with the number of its ids in the target.
SELECT rfc, IF(is_outside, 'fuera_de_ventana', 'syntage_count') AS name, COUNT(DISTINCT id) AS n
FROM {{ listed }}
GROUP BY rfc, name
UNION ALL
SELECT rfc, 'bq_count', bq_count FROM {{ rfcs }}
{% if moved_out %}
-- A later row of the log has taken these ids out of the window.
UNION ALL
SELECT rfc, 'bq_count', -COUNT(*) FROM {{ moved_out }} GROUP BY rfc
{% endif %}
