-- A condition. BigQuery reads fewer partitions only for one on the bare column, before any window function.
bare_issuedat >= @scan_from AND bare_issuedat < @scan_to
