"""Sentences as files and pages."""
