-- The product's clock. In a view it runs on by itself, so that the view shows a dead product.
SELECT TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL @clock_offset_seconds SECOND)
