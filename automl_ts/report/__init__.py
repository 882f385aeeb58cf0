"""What a run tells its user: the estimate, the importance, and the page."""
