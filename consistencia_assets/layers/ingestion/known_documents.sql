-- Documents from the listing and from the second look.
SELECT index_name, uuid, rfc, updatedat FROM {index_snapshot} WHERE rfc IS NOT NULL
UNION ALL
SELECT index_name, uuid, rfc, updatedat FROM {index_second_look} WHERE rfc IS NOT NULL
