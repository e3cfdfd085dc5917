"""Everything that Baize tells the outside about runs, kept on disk until it has arrived."""
