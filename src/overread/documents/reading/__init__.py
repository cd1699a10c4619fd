"""The one reader of documents and their sources: terms, figures, and the stance of each."""
