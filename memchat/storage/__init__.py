"""The storage interface and its back ends. All SQL is here."""
