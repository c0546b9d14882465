"""How results look to people. A module is named after its package, a function after its tool."""
