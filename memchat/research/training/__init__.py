"""Trains networks. Chatting never imports this package."""
