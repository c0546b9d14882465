"""How the swarm tools' results look to people."""
