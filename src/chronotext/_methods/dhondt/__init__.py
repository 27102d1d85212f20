"""The learners of D'hondt et al. (2014), and the remedies for drift that they discuss."""
