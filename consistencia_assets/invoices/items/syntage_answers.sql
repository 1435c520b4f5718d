-- A row for each surplus candidate or open gap that Syntage's listing of line items lacks, with the columns of ANSWERS.
-- A complete listing covers every date, so no further request is needed to show that such an item is `deleted`.
-- There are two exceptions. An empty listing is too likely to be an error to show anything. And a gap does not close
-- on a listing that may be another account's, since another account may have the same RFC with items of its own.
-- A surplus candidate is an id that the table of items has and that the listing lacks. `item_ids` has all the table's
-- ids. `swept` has a row for each RFC, whose `estado` is 'ok' if Syntage listed that RFC completely.
WITH asked_about AS (
    SELECT rfc, id FROM {{ candidates }}
    UNION DISTINCT
    SELECT rfc, id FROM {{ open_gaps }} WHERE rfc IN (SELECT rfc FROM {{ swept }} WHERE estado = 'ok')
),

-- A listing that has some item of our table is of our account.
our_rfcs AS (SELECT DISTINCT rfc FROM {{ listed }} AS listed JOIN {{ item_ids }} AS known USING (rfc, id)),

-- If a listing has the item of some open gap, it is of the account whose listing opened that gap, which need not be
-- ours. So it may close the other gaps that the same run opened (the same `first_seen`), and no further ones.
opened_with_a_listed_gap AS (
    SELECT gap.id
    FROM {{ open_gaps }} AS gap
    JOIN (
        SELECT DISTINCT rfc, first_seen FROM {{ listed }} AS listed JOIN {{ open_gaps }} AS known USING (rfc, id)
    ) AS opening USING (rfc, first_seen)
),

lacking AS (
    SELECT rfc, id, rfc NOT IN (SELECT rfc FROM {{ listed }}) AS listing_is_empty
    FROM (SELECT rfc, id FROM asked_about EXCEPT DISTINCT SELECT rfc, id FROM {{ listed }})
)

SELECT
    rfc,
    id,
    NOT listing_is_empty AND (
        rfc IN (SELECT rfc FROM our_rfcs)
        OR id IN (SELECT id FROM opened_with_a_listed_gap)
        OR id IN (SELECT id FROM {{ candidates }})
    ) AS deleted,
    IF(listing_is_empty, 'The listing is empty, though this RFC is known to have had line items', NULL) AS error,
    listing_is_empty AS contradicts_listing
FROM lacking
