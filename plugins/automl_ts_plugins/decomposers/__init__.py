"""Series to series."""
