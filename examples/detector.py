"""Enhance OpenCV's BGR frames in place, in front of a detector: python examples/detector.py VIDEO

The detector here finds corners, as a tracker or visual odometry would. Any that takes BGR goes in its place.
"""

import sys

import cv2

from edge_enhance import Enhancer, Frame

enhance = Enhancer().stream()  # One for each camera.
detector, capture = cv2.FastFeatureDetector_create(), cv2.VideoCapture(sys.argv[1])
while True:
    found, bgr = capture.read()
    if not found:
        break
    before, frame = len(detector.detect(bgr)), Frame(bgr, "bgr")
    enhance(frame, out=frame, timestamp=capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    print(f"{before} corners before, and {len(detector.detect(bgr))} after")
