{store/in_scan.sql} OR bare_issuedat IS NULL OR bare_issuedat < @all_time_from OR bare_issuedat >= @all_time_to
