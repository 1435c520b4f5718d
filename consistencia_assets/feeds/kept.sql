-- Of the rows that are to be replaced, the columns that say where each first came from.
SELECT {stored_key}, {kept_columns}
FROM {target} AS stored
WHERE {is_replaced}
QUALIFY ROW_NUMBER() OVER (PARTITION BY {key_columns}) = 1
