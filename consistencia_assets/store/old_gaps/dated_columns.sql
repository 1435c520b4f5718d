-- A sighting's columns, behind 26 digits that sort in the order in which the sightings were stored.
CONCAT(CAST(1000000000 + COALESCE({ronda}, 0) AS STRING), CAST(UNIX_MICROS(run_at) AS STRING), {columnas})
