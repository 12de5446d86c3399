"""Pieces, hits, kits, and the models that separate them."""
