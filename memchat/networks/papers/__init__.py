"""The networks of the papers, MemNN and MemN2N, which train from scratch."""
