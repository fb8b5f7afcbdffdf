"""Study files: many stages from one description of the inputs."""
