"""What is learned about accounts and their peers."""
