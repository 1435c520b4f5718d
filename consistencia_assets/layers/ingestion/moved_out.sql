-- Pairs of the snapshot whose latest row of all is issued outside the window.
SELECT DISTINCT pair.uuid, pair.rfc
FROM {log_snapshot} AS pair
JOIN {log_second_look} AS other ON other.uuid = pair.uuid AND other.rfc = pair.rfc
WHERE
    (other.issuedat < @window_lower OR other.issuedat >= @window_end)
    AND (
        other.load_dts > pair.load_dts
        OR (other.load_dts IS NOT NULL AND pair.load_dts IS NULL)
        OR (other.load_dts IS NOT DISTINCT FROM pair.load_dts AND other.issuedat > pair.issuedat)
    )
