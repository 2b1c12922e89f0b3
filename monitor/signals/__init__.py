"""What one statement or login shows, given what its account has done before."""
