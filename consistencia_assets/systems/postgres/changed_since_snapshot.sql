-- A row for each table that this transaction has read, and that another has truncated, rewritten, created, renamed or
-- attached since this transaction's snapshot. The snapshot cannot see the rows of such a table, so it looks empty.
-- The transaction holds a lock on all that it has read, including the partitions and the tables behind a view. Each of
-- those changes replaces the table's row in pg_class, which leaves the changing transaction's id in the old row's `xmax`.
-- An id from before the snapshot is that of a change that was rolled back.
SELECT held.relation
FROM pg_catalog.pg_locks AS held
LEFT JOIN pg_catalog.pg_class AS seen ON seen.oid = held.relation
WHERE held.pid = pg_backend_pid() AND held.locktype = 'relation' AND (
    seen.oid IS NULL OR (seen.xmax != '0' AND age(seen.xmax) <= age(pg_snapshot_xmin(pg_current_snapshot())::xid))
)
