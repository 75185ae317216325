"""The edge-enhance node."""
