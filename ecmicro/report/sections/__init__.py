"""Each turns one result into a section of the report."""
