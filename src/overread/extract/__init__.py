"""Bytes to text and rows, from files as people save them."""
