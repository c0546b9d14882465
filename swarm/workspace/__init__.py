"""The repositories in which a run's workers and gates work, away from the user's checkout."""
