"""The experiments of D'hondt et al. (2014), sections 5 to 7."""
