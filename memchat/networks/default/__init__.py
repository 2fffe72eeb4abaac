"""The default network: a pretrained encoder and reader, with trained heads and an adapter."""
