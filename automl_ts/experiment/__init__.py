"""Studies: arms × data sets × seeds from one file, and the statistics that compare them."""
