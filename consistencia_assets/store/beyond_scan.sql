bare_issuedat < @scan_from OR bare_issuedat >= @scan_to OR bare_issuedat IS NULL
