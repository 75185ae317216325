"""Cameras, video files, stills and the demo scene, to and from `Frame`."""
