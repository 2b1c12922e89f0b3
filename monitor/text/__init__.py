"""Amounts, times and alerts as text for people."""
