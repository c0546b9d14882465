"""The live page. It shows what the tools return, and calls them."""
