"""Seeing a registration: plotly figures, the HTML report, a picture, and a window."""
