"""How the learning tools' results look to people."""
