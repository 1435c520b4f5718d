-- Whether a listed invoice was issued outside the window. Line items have none.
@needs_uuid AND COALESCE(issuedat < @window_lower OR issuedat >= @window_end, FALSE)
