"""Runs as one web page. Python plays and records; the scripts in static/ only show that."""
