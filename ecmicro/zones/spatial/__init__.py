"""Connected zones by annealing on a hierarchy of ever coarser maps."""
