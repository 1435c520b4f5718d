SELECT rfc, COUNT(*) AS ids FROM {warehouse_ids} GROUP BY rfc
