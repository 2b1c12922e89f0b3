"""The JSON API. The page and the commands call the same operations; only `routes` needs Flask."""
