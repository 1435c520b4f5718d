-- A run under a clock that was ahead certifies nothing until its time has come.
SELECT * FROM {all_runs} WHERE run_at <= {warehouse/latest_plausible.sql}
