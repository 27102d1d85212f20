"""The neural methods of Huang and Paul (2019). They need the extra `neural`."""
