"""How well `best-of` picks, and what `evolutionary` gains."""
