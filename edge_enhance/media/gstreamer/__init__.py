"""GStreamer pipelines, each in a `gst-launch-1.0` of its own.

So Python needs no bindings, a plugin that crashes or hangs takes nothing else with it, and NVIDIA's plugins, which
fail to load into Python for want of thread-local storage, work as they do in a shell.
"""
