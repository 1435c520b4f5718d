-- The query that a failed check shows, for a person to run: the open gaps that are not acknowledged, of one layer if
-- it is given. `which` may narrow them to the persistent, or to those that no write in progress explains.
SELECT * FROM {{ gaps }} WHERE is_open AND state != 'acknowledged'
{% if layer %} AND layer = {{ layer }}{% endif %}
{% if which == "persistent" %} AND is_persistent{% elif which == "unexplained" %} AND NOT may_be_loading{% endif %}
