-- The log has an id if it has it under any RFC.
SELECT logged.* EXCEPT (rfc), sought.rfc, COALESCE(logged.load_dts < @settled_before, TRUE) AS due
FROM {sought} AS sought
JOIN {latest} AS logged ON logged.id = sought.id
WHERE logged.uuid IS NOT NULL
