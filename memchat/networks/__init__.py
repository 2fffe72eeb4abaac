"""Networks supply the learned parts of I, O and R."""
