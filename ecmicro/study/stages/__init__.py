"""The stages of a study. Each reads the workspace and adds results, files and a section."""
