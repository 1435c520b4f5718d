-- Whether the row was written so recently that even an index which never had the older history should have it.
COALESCE(load_dts >= @pruned_before, FALSE)
