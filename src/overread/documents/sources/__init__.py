"""Sources as people have them, each brought into a form that the reader takes."""
