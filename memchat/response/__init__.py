"""R: ranks the answers that the supports allow."""
