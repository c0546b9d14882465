"""Working through the ready cells, each as a short run."""
