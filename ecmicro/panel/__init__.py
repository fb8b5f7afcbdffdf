"""Use per household by area and month, with unusable cells flagged."""
