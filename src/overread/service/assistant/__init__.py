"""What a model may do for a person: one set of tools, and the assistant that uses them."""
