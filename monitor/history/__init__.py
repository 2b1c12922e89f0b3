"""Who did what, and when: recording it, searching it, and reporting on it. It holds no values."""
