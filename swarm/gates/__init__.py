"""The project's checks: finding them, running them, and noticing changes that weaken them."""
