"""Files, archives and tables in memory, each read as a run of `Piece`s."""
