-- A row for each surplus candidate: an id that the warehouse has in the window, and that a complete listing of its RFC
-- lacks. It is a surplus only if Syntage then shows that it has the id at no other date either.
SELECT id, rfc
FROM {{ keys }} AS keys
JOIN {{ stored }} AS stored USING (id, rfc)
WHERE keys.seen_in_target AND NOT keys.seen_in_source AND stored.in_window
