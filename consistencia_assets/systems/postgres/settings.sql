-- Sets the session up for this transaction alone, as a connection pooler needs. The query's result is not used.
-- With row_security off, a query fails if a policy would hide rows from it. The formats make text independent of the
-- server's own settings, and extra_float_digits prints a float without rounding it. A timeout is set only if it is 0,
-- which means that neither the role nor the URL has set one.
SELECT set_config(name, value, TRUE)
FROM (
    VALUES ('row_security', 'off'), ('client_encoding', 'UTF8'), ('standard_conforming_strings', 'on'),
        ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('extra_float_digits', '3'),
        ('IntervalStyle', 'postgres'), ('bytea_output', 'hex'),
        ('statement_timeout', '{statement_seconds}s'), ('lock_timeout', '{lock_seconds}s')
) AS wanted (name, value)
WHERE name NOT LIKE '%timeout' OR current_setting(name) = '0'
