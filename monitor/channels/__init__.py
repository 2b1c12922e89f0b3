"""Delivery. A channel makes one attempt; its worker decides what to send, and when again."""
