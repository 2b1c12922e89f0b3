"""A simulated PostgreSQL log. All data is invented and model-labelled; no server ran it."""
