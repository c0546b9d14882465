"""How well changes are judged, on public repositories: faults that are caught, and false alarms."""
