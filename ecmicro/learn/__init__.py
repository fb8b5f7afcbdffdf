"""Splitters and scores that every model is judged with."""
