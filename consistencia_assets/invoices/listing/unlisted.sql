-- Surplus candidates: ids of the warehouse's window that a whole listing lacks.
SELECT id, rfc
FROM {sought} AS sought
JOIN {stored} AS stored USING (id, rfc)
WHERE sought.listed_in_target AND NOT sought.listed_in_source AND stored.in_window
