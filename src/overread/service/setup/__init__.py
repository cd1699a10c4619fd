"""What an administrator sets up in the view. ``in_force`` follows it; the others change one part each."""
