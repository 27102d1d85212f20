"""Patent XML, as CLEF-IP, MAREC and the USPTO publish it, to a table of patents."""
