"""retrieve.py URL FILE: pooch with no hash of its own."""

import sys

import pooch

url, name = sys.argv[1:]
pooch.retrieve(url, known_hash=None, fname=name, path=".")
