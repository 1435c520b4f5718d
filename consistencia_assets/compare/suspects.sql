-- The keys that get a second look.
SELECT {key}, source_rows, target_rows FROM {compare/keys.sql} WHERE is_suspect
