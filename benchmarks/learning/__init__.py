"""Does learning help? Each benchmark runs the product beside a baseline."""
