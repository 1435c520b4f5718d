-- Each index, with the `own_index` that stands for it. Where `_id` is the uuid, two parties' documents of one invoice
-- share it.
SELECT *, index_name IN UNNEST(@with_updatedat) AS has_updatedat, index_name IN UNNEST(@with_uuid_ids) AS ids_are_uuids
FROM (SELECT SPLIT(one, '/')[OFFSET(0)] AS own_index, SPLIT(one, '/')[OFFSET(1)] AS index_name FROM UNNEST(@owned) AS one)
