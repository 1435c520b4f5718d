-- For each pair, the log's row with the greatest `updatedat`: events may be written out of order.
SELECT logged.*
FROM {log} AS logged
JOIN {pairs} AS pair
    ON pair.uuid = {folded logged.uuid}
    AND pair.rfc = {folded logged.rfc}
WHERE logged.issuedat IS NOT NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY pair.rfc, pair.uuid ORDER BY logged.updatedat DESC, logged.load_dts DESC) = 1
