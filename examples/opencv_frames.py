"""Enhance OpenCV's BGR frames in place, as in front of a detector: python examples/opencv_frames.py VIDEO"""

import sys

import cv2

from edge_enhance import Enhancer, Frame

enhance = Enhancer().stream()  # One for each camera.
capture = cv2.VideoCapture(sys.argv[1])
while True:
    found, bgr = capture.read()
    if not found:
        break
    frame = Frame(bgr, "bgr")
    enhance(frame, out=frame)
    print(f"mean level {bgr.mean():.0f}")
