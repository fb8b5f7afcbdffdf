"""Drawing microclimate zones, and judging them."""
