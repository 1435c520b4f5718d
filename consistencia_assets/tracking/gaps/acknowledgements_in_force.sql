-- A row for each gap, group and quarantined file of the layers whose acknowledgement is in force.
-- An acknowledgement is no longer in force once it is undone, its time is over, or its gap has closed or has come to
-- differ in a further column. `judged` has the last acknowledgement of each gap and group.
-- `aceptado_hasta` is when it ends, and `deshecho` marks an undoing.
SELECT *
FROM {{ judged }}
WHERE
    layer IN UNNEST({{ layers }}) AND NOT deshecho AND NOT has_new_damage
    AND COALESCE(aceptado_hasta > {{ now }}, TRUE)
    AND COALESCE(gap_id, '') NOT IN (SELECT gap_id FROM {{ closures }})
