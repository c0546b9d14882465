"""The work tracker: cells, as replayed from the journal, and the tools that read and change them."""
