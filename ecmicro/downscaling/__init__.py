"""From reanalyses and climate models down to stations and zones."""
