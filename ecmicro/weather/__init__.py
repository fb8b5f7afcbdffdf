"""Weather and climate-model output: one model, one reader, and the way to zones."""
