-- A row for each of a layer's latest 200 published runs, latest first: when it ran, and how many findings of each kind
-- it had. `counts` has each kind's column in the summary, and the name under which it is shown.
-- `secuencia` is the serial number of a published run.
SELECT
    run_at AS run
    {% for column, name in counts %}, {{ column }} AS {{ name }} {% endfor %}
FROM {{ summary }}
ORDER BY secuencia DESC, run_at DESC
LIMIT 200
