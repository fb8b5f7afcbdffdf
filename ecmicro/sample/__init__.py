"""A simulated city to try the package on."""
