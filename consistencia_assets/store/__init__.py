"""What the product keeps in the warehouse: schemas, work tables, adoption and publishing."""
