-- How many rows pairs.sql would give, worked out without making them.
SELECT CAST(COALESCE(SUM(source.copies * target.copies), 0) AS INT64) AS pairs
FROM (SELECT likeness, COUNT(*) AS copies FROM {{ source }} GROUP BY likeness) AS source
JOIN (SELECT likeness, COUNT(*) AS copies FROM {{ target }} GROUP BY likeness) AS target USING (likeness)
