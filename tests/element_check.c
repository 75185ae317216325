/* Changes the element's properties while it plays, and prints a pixel of each frame after them. */
#include <gst/gst.h>

int main(void) {
    gst_init(NULL, NULL);
    GstElement *pipeline = gst_parse_launch("appsrc name=in format=time caps=video/x-raw,format=RGB,width=4,height=4,"
                                            "framerate=30/1 ! edgeenhance name=it ! appsink name=out sync=false", NULL);
    GstElement *in = gst_bin_get_by_name(GST_BIN(pipeline), "in"), *it = gst_bin_get_by_name(GST_BIN(pipeline), "it");
    GstElement *out = gst_bin_get_by_name(GST_BIN(pipeline), "out");
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    const struct { double strength; gboolean bypass; } steps[] = {{1, FALSE}, {1, TRUE}, {0.3, FALSE}, {0, FALSE}};
    for (int step = 0; step < 4; step++) {
        GstBuffer *buffer = gst_buffer_new_allocate(NULL, 48, NULL);
        GstSample *sample;
        GstFlowReturn flow;
        guint8 pixel;
        gst_buffer_memset(buffer, 0, 12, 48);
        g_object_set(it, "strength", steps[step].strength, "bypass", steps[step].bypass, NULL);
        g_signal_emit_by_name(in, "push-buffer", buffer, &flow);
        g_signal_emit_by_name(out, "pull-sample", &sample);
        gst_buffer_extract(gst_sample_get_buffer(sample), 0, &pixel, 1);
        g_print("%d\n", pixel);
    }
    gst_element_set_state(pipeline, GST_STATE_NULL);
}
