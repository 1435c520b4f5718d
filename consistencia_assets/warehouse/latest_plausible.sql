-- A row of ours that is dated after this was written under a wrong clock.
SELECT TIMESTAMP_ADD({warehouse/clock.sql}, INTERVAL @clock_tolerance_seconds SECOND)
