"""What each address shows. A page only reads."""
