"""Cameras and network streams: sources that come in their own time, and are reopened when they are lost."""
