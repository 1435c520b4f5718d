"""What source and items share: a listing from Syntage, set against a table of the warehouse by id."""
