"""Knowing a stretch of blade again in another photo, from the marks on it."""
