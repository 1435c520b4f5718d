-- The log's rows in `lookup` that have a key, with two flags. The caller keeps only each key's latest row, and the run
-- judges the key if that row has either flag:
--   in_window: the row can be compared, and was issued in the window.
--   is_outside: the row was issued outside the window, but the key has a row that was written recently.
-- A row that cannot be compared, such as one without a date, stays, because it still shows that its invoice exists.
SELECT
    *,
    {{ is_comparable }} AS is_comparable,
    {{ is_comparable }} AND {{ is_in_window }} AS in_window,
    {% if is_recent_write %}
    LOGICAL_OR({{ is_comparable }} AND {{ is_recent_write }}) OVER (PARTITION BY {{ key.columns }})
    AND NOT {{ is_in_window }} AS is_outside
    {% else %}
    FALSE AS is_outside
    {% endif %}
FROM {{ lookup }}
WHERE {{ key.is_complete }}
