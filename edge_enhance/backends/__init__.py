"""Where the work is done: estimators for thumbnails, and passes over all pixels. Neither knows of files or cameras."""
