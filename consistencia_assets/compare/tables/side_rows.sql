-- A row for each row that a side gave, with the columns by which the engine knows it:
--   k0, k1…: the key. v0, v1…: the values, as they were read.
--   o0, o1…: the terms that sort a key's rows, for a side with `latest_by`, of which only the latest is compared.
--   group_name: the row's value of the comparison's `group_by`.
--   in_window: the run covers the row, because it is dated in the window, has no date, or was updated in the window.
--   due: the row is old enough to be judged, because it was not updated within `settling`, the span of times that
--     are too recent.
--   dated, bare_date: the window's column as a TIMESTAMP and as it is stored. BigQuery skips partitions only by
--     the stored one.
SELECT
    {{ columns }},
    CAST({{ group }} AS STRING) AS group_name,
    {% if window %}
    {{ dated }} AS dated,
    {% if has_bare_date %}
    bare_date,
    {% endif %}
    COALESCE({{ dated }} >= {{ window.lower }} {% if window.has_end %}AND {{ dated }} < {{ window.end }}{% endif %}, TRUE)
    {% if updated %}
    OR COALESCE({{ updated }} >= {{ window.lower }} {% if window.has_end %}AND {{ updated }} < {{ window.end }}{% endif %}, FALSE)
    {% endif %}
    AS in_window,
    {% else %}
    TRUE AS in_window,
    {% endif %}
    {% if settling %}
    COALESCE({{ updated }} NOT BETWEEN {{ settling.lower }} AND {{ settling.end }}, TRUE) AS due
    {% else %}
    TRUE AS due
    {% endif %}
FROM {{ given }}
