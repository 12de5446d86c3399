"""Factorisations, their divergences and their solvers."""
