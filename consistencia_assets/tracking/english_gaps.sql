-- The view consistencia_gaps: `gaps`, which is the view of all gaps, in English. english_views.py describes the columns.
-- The inputs `tipo`, `estado` and `evidencia` are expressions that translate the values of those columns.
SELECT
    layer,
    NULLIF(rfc, '') AS group_name,
    clave AS record_key,
    {{ tipo }} AS kind,
    columnas AS column_names,
    {{ estado }} AS state,
    closed_at IS NULL AS is_open,
    persistente AS is_persistent,
    diagnostico != 'gap' AS may_be_loading,
    first_seen,
    last_seen,
    dias AS days_seen,
    intentos AS attempts,
    last_sent,
    aceptado_por AS acknowledged_by,
    aceptado_hasta AS acknowledged_until,
    motivo AS reason,
    closed_at,
    {{ evidencia }} AS evidence,
    gap_id
FROM {{ gaps }}
