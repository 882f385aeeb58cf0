"""Features to fewer features."""
