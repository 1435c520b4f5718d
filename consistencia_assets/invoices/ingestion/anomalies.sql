-- A row for each pair of uuid and RFC and each finding about it other than a loss. Its `tipo` is one of:
--   excedente: the index has a document that the log lacks.
--   duplicado: the index has several documents for the pair in the window.
--   desactualizado: the pair's newest document is older than its latest row in the log.
--   indice_incorrecto: the pair has a document, but not in its RFC's own index.
-- `covered` has the pairs of the log that the run judges. `is_outside` means outside the window.
-- `located` says where the index has each pair, and `keys` what the first pass saw of it. A verdict's
-- `counts_in_source` says that the first pass saw the pair in the log, and that the run still covers it.
WITH covered AS (
    SELECT rfc, uuid, is_outside, is_outdated, present AND NOT in_own_index AS is_misplaced
    FROM {{ verdicts }} AS verdict
    JOIN {{ located }} AS located USING (uuid, rfc)
    WHERE counts_in_source
)

SELECT rfc, uuid AS clave, uuid, 'excedente' AS tipo, FALSE AS is_outside FROM {{ verdicts }} WHERE is_surplus
UNION ALL
SELECT rfc, uuid, uuid, 'duplicado', FALSE FROM {{ keys }} WHERE repeated_in_target
UNION ALL
SELECT rfc, uuid, uuid, 'desactualizado', is_outside FROM covered WHERE is_outdated
UNION ALL
SELECT rfc, uuid, uuid, 'indice_incorrecto', is_outside FROM covered WHERE is_misplaced
