WITH judged AS (
    SELECT rfc, uuid, is_outside, is_unlike, present AND NOT in_own_index AS is_misplaced
    FROM {verdicts} AS verdict
    JOIN {located} AS located USING (uuid, rfc)
    WHERE counts_in_source
)

SELECT rfc, uuid AS clave, uuid, 'excedente' AS tipo, FALSE AS is_outside FROM {verdicts} WHERE is_surplus
UNION ALL
SELECT rfc, uuid, uuid, 'duplicado', FALSE FROM {sought} WHERE repeated_in_target
UNION ALL
SELECT rfc, uuid, uuid, 'desactualizado', is_outside FROM judged WHERE is_unlike
UNION ALL
SELECT rfc, uuid, uuid, 'indice_incorrecto', is_outside FROM judged WHERE is_misplaced
