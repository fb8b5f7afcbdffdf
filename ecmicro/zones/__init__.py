"""Drawing microclimate zones, and validating them."""
