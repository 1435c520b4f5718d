-- The rows of the ledger of closures that are valid. A closure by expiry (`vencido`) rests on the clock, so it is void
-- if it is dated in the future. The other kinds rest on what a lookup saw, and hold whatever the clock said.
SELECT * FROM {{ closures }} WHERE evidencia != 'vencido' OR run_at <= {{ clock.latest_plausible }}
