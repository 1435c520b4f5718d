-- The documents of the new snapshot that the kept listing does not have yet. Unless it `reuses_kept_rows`, that is all of them.
-- A document without a shard_id is from an index whose listing cannot be kept, so it is left out.
SELECT {{ columns }} FROM {{ snapshot }} WHERE shard_id IS NOT NULL {% if reuses_kept_rows %} AND NOT is_kept {% endif %}
