"""An invoice's values, such as its status and total: which are compared, and which differ."""
