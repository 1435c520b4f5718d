-- The copy's live rows that were sought in the source, and are not there.
-- Each key comes in the copy's types, and as the engine spells it.
SELECT DISTINCT {stored_key}, {sought_key}
FROM {target} AS stored
JOIN {sought} AS sought ON {is_sought}
WHERE
    {is_live}
    AND NOT EXISTS (SELECT 1 FROM {staged} AS staged WHERE {is_staged})
