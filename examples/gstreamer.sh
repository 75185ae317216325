#!/bin/sh
# Enhances a clip with the edgeenhance element: GST_PLUGIN_PATH=lib/gstreamer examples/gstreamer.sh night.mp4 bright.mp4
gst-launch-1.0 -q filesrc location="$1" ! decodebin ! videoconvert ! edgeenhance ! x264enc ! mp4mux ! filesink location="$2"
