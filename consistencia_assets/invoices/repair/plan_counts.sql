SELECT layer, rfc, left_out, COUNT(*) AS messages
FROM {planned}
GROUP BY layer, rfc, left_out
ORDER BY messages DESC, layer, rfc
