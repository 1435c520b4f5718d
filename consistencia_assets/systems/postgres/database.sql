-- One row: the oid of the current database, and whether the role may ask for the cluster's system identifier.
SELECT oid::int8, has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE') AS may_ask_for_the_cluster
FROM pg_catalog.pg_database WHERE datname = current_database()
