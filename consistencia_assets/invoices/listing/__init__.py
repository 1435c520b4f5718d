"""What the layers source and items share: a listing from Syntage, compared by id with a table of the warehouse."""
