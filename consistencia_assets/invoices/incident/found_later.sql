-- The gaps that were written in the period and first seen after its end. A duplicate has no time of writing.
SELECT gap_id
FROM {tracking/gaps/states.sql}
WHERE
    layer IN UNNEST(@layers)
    AND (@all_groups OR rfc IN UNNEST(@groups))
    AND first_seen > @as_of
    AND tipo != 'duplicado'
    AND COALESCE(load_dts, createdat) >= @since AND COALESCE(load_dts, createdat) < @as_of
