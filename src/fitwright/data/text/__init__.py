"""Texts as they come for tagging, answering, translating and generating."""
