"""I: turns an utterance into words, vectors, dates and an intent."""
