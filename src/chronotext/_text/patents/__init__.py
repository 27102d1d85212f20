"""English patent text to the terms of D'hondt et al. (2014), section 3.4."""
