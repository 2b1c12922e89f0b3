"""What shippers, container runtimes and cloud services wrap log lines in."""
