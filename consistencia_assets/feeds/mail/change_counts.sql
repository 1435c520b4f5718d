-- One row, with the counts from which a load knows which statements it needs, and how large the copy will be:
-- the copy's live rows, the arriving rows that the copy already has, those that it has live, and the leaving rows that
-- a later mail has superseded, by replacing their file or by sending a row with the same key.
-- An arriving row is one that must be written, and a leaving row is a live one that the copy should no longer have.
SELECT
    (SELECT COUNT(*) FROM {{ stored_rows }} WHERE is_live) AS live_rows_before,
    (SELECT COUNT(*) FROM {{ arriving }} WHERE is_stored) AS arriving_and_stored,
    (SELECT COUNT(*) FROM {{ arriving }} WHERE was_live) AS arriving_and_live,
    (SELECT COUNT(*) FROM {{ leaving }} WHERE is_superseded) AS superseded
