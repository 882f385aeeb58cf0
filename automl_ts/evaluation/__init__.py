"""What is known of a model: its estimate, its held-out answers, its importance and concerns."""
