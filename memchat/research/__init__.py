"""Data sets, training and evaluation. Chatting imports none of it."""
