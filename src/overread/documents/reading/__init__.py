"""A document or its source as texts, and the statements, doses and diagnoses in them."""
