"""Back ends. Each turns a thumbnail into a transform, and knows nothing of files or cameras."""
