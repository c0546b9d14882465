"""How the mail tools' results look to people."""
