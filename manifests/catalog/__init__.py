"""Dates, origins and languages, derived from descriptions as libraries write them."""
