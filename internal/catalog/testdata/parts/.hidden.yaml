# A wildcard must pass over a hidden file, which is no catalog.
