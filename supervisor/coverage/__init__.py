"""Whether "everything was reviewed" has evidence for each item in each dimension."""
