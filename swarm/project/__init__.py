"""Work on the project as a whole: getting it ready, planning ideas, reviewing it and looking back."""
