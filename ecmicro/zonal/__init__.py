"""Models of each zone, and whether zoning helps them."""
