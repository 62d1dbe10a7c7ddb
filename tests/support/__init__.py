"""Graphs, references and small models that the tests share."""
