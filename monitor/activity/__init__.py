"""Whether an account or the server behaves unlike itself and its peers, by grid-LOF."""
