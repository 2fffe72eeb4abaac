"""O: retrieves the memories that support an answer, hop by hop."""
