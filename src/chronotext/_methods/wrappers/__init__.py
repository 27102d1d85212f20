"""Methods that are built on another method."""
