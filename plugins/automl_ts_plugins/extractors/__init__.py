"""Series to features."""
