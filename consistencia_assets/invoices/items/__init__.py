"""Is every line item of Syntage in the items table?"""
