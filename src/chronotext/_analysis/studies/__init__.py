"""The experiments of D'hondt et al. (2014): ageing, training windows and class profiles."""
