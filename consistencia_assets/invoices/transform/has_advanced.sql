-- Whether the model has a change that Syntage made after the log received everything that the model lacks.
SELECT COALESCE(
    (SELECT MAX(updatedat) FROM {model_snapshot} WHERE updatedat <= @run_at) > (
        SELECT MAX(load_dts)
        FROM (
            SELECT load_dts FROM {missing}
            UNION ALL
            SELECT load_dts FROM {different}
            UNION ALL
            SELECT load_dts FROM {anomalies} WHERE tipo = 'desactualizado'
        )
    ),
    FALSE
) AS has_advanced
