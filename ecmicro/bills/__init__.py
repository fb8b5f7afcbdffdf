"""Account-level bills, of any number: reading them, settling them, and spreading them to months."""
