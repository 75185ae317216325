"""Jobs: pictures, clips, folders and live sources, through an enhancer, to files and viewers."""
