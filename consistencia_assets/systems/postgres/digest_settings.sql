-- Tells the planner how to run a query of digests, for this transaction alone. The query's result is not used.
-- The planner takes every key for a bucket of its own. It would then sort the rows, or pass each to a single process.
-- It also takes a hash for as cheap as an addition, and so sees no gain in sharing the hashing among its workers.
-- Compiling the long expression of a wide table would take longer than running it.
SELECT set_config(name, value, TRUE)
FROM (
    VALUES ('work_mem', '64MB'), ('enable_sort', 'off'), ('parallel_tuple_cost', '0'),
        ('cpu_operator_cost', '0.05'), ('jit', 'off')
) AS wanted (name, value)
