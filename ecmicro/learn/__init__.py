"""Regressors, and the splitters, scores, tuning and explanations that every study shares."""
