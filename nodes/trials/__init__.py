"""Sampling many times inside one node, for Compare and the Seed Scout."""
