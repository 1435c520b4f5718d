"""What every kind of feed has and does: a declaration, a position, checks, notices, and one way to write the copy."""
