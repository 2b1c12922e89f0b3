"""Cells and rows as people and spreadsheets write them. Imports nothing else of ours."""
