/* The GStreamer element `edgeenhance`, on the C library. It keeps to GStreamer 1.16, which JetPack 5 has. */
#include <edge_enhance.h>
#include <gst/video/gstvideofilter.h>

#define CAPS GST_VIDEO_CAPS_MAKE("{ NV12, I420, YV12, RGB, BGR }")

G_DECLARE_FINAL_TYPE(GstEdgeEnhance, gst_edge_enhance, GST, EDGE_ENHANCE, GstVideoFilter)

struct _GstEdgeEnhance {
    GstVideoFilter parent;
    ee_stream *stream;
    gboolean is_failing;
    /* Under the object's lock. */
    gchar *model;
    gdouble strength;
    gboolean bypass, denoise;
    gint threads;
};

G_DEFINE_TYPE(GstEdgeEnhance, gst_edge_enhance, GST_TYPE_VIDEO_FILTER)

enum { PROP_MODEL = 1, PROP_STRENGTH, PROP_BYPASS, PROP_DENOISE, PROP_THREADS };

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
    GstEdgeEnhance *self = GST_EDGE_ENHANCE(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PROP_MODEL: g_free(self->model), self->model = g_value_dup_string(value); break;
    case PROP_STRENGTH: self->strength = g_value_get_double(value); break;
    case PROP_BYPASS: self->bypass = g_value_get_boolean(value); break;
    case PROP_DENOISE: self->denoise = g_value_get_boolean(value); break;
    case PROP_THREADS: self->threads = g_value_get_int(value); break;
    default: G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
    GstEdgeEnhance *self = GST_EDGE_ENHANCE(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PROP_MODEL: g_value_set_string(value, self->model); break;
    case PROP_STRENGTH: g_value_set_double(value, self->strength); break;
    case PROP_BYPASS: g_value_set_boolean(value, self->bypass); break;
    case PROP_DENOISE: g_value_set_boolean(value, self->denoise); break;
    case PROP_THREADS: g_value_set_int(value, self->threads); break;
    default: G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

static gboolean start(GstBaseTransform *transform) {
    GstEdgeEnhance *self = GST_EDGE_ENHANCE(transform);
    ee_model *model;
    GST_OBJECT_LOCK(self);
    ee_status status = ee_model_open(self->model, &model);
    if (!status) status = ee_stream_create(model, self->threads, self->denoise ? EE_DENOISE : 0, &self->stream);
    GST_OBJECT_UNLOCK(self);
    ee_model_close(model);
    if (status) GST_ELEMENT_ERROR(self, RESOURCE, OPEN_READ, ("%s", ee_status_text(status)), (NULL));
    return !status;
}

static gboolean stop(GstBaseTransform *transform) {
    g_clear_pointer(&GST_EDGE_ENHANCE(transform)->stream, ee_stream_destroy);
    return TRUE;
}

static ee_frame described(GstVideoFrame *video) {
    GstVideoColorimetry colour = video->info.colorimetry;
    GstVideoFormat format = GST_VIDEO_FRAME_FORMAT(video);
    gboolean is_yuv = GST_VIDEO_INFO_IS_YUV(&video->info);
    ee_frame frame = {.width = GST_VIDEO_FRAME_WIDTH(video), .height = GST_VIDEO_FRAME_HEIGHT(video)};
    frame.format = is_yuv ? (format == GST_VIDEO_FORMAT_NV12 ? EE_NV12 : EE_I420)
                          : (format == GST_VIDEO_FORMAT_RGB ? EE_RGB : EE_BGR);
    for (guint at = 0; at < GST_VIDEO_FRAME_N_PLANES(video); at++) {
        guint plane = GST_VIDEO_FRAME_COMP_PLANE(video, at); /* YV12 has V before U. */
        frame.planes[at] = GST_VIDEO_FRAME_PLANE_DATA(video, plane);
        frame.strides[at] = GST_VIDEO_FRAME_PLANE_STRIDE(video, plane);
    }
    switch (colour.matrix) {
    case GST_VIDEO_COLOR_MATRIX_FCC:
    case GST_VIDEO_COLOR_MATRIX_BT601: frame.matrix = EE_BT601; break;
    case GST_VIDEO_COLOR_MATRIX_SMPTE240M:
    case GST_VIDEO_COLOR_MATRIX_BT709: frame.matrix = EE_BT709; break;
    case GST_VIDEO_COLOR_MATRIX_BT2020: frame.matrix = EE_BT2020; break;
    default: frame.matrix = EE_MATRIX_BY_SIZE;
    }
    frame.full_range = colour.range == GST_VIDEO_COLOR_RANGE_0_255;
    return frame;
}

static GstFlowReturn transform_frame(GstVideoFilter *filter, GstVideoFrame *input, GstVideoFrame *output) {
    GstEdgeEnhance *self = GST_EDGE_ENHANCE(filter);
    GST_OBJECT_LOCK(self);
    ee_stream_set_strength(self->stream, self->bypass ? 0 : self->strength < 0 ? EE_AUTO_STRENGTH : self->strength);
    GST_OBJECT_UNLOCK(self);
    ee_frame source = described(input), target = described(output);
    GstClockTime time = GST_BUFFER_PTS(input->buffer);
    ee_status status = ee_enhance(self->stream, &source, &target, GST_CLOCK_TIME_IS_VALID(time) ? time / 1e9 : EE_NEXT_FRAME);
    /* A failure must not take the picture with it. */
    if (status && !self->is_failing)
        GST_ELEMENT_WARNING(self, STREAM, FAILED, ("the raw picture goes through: %s", ee_status_text(status)), (NULL));
    self->is_failing = status;
    return !status || gst_video_frame_copy(output, input) ? GST_FLOW_OK : GST_FLOW_ERROR;
}

static void finalize(GObject *object) {
    g_free(GST_EDGE_ENHANCE(object)->model);
    G_OBJECT_CLASS(gst_edge_enhance_parent_class)->finalize(object);
}

static void gst_edge_enhance_init(GstEdgeEnhance *self) { self->strength = EE_AUTO_STRENGTH, self->denoise = TRUE; }

static void gst_edge_enhance_class_init(GstEdgeEnhanceClass *type) {
    GObjectClass *object = G_OBJECT_CLASS(type);
    object->set_property = set_property, object->get_property = get_property, object->finalize = finalize;
    GST_BASE_TRANSFORM_CLASS(type)->start = start, GST_BASE_TRANSFORM_CLASS(type)->stop = stop;
    GST_VIDEO_FILTER_CLASS(type)->transform_frame = transform_frame;

    GParamFlags before = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY;
    GParamFlags always = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;
    GParamSpec *properties[] = {
        NULL,
        g_param_spec_string("model", "Model", "An exported model; by default the one beside the library", NULL, before),
        g_param_spec_double("strength", "Strength", "0 (untouched) to 1 (full); below 0 is automatic", -1, 1, -1, always),
        g_param_spec_boolean("bypass", "Bypass", "Pass the raw picture", FALSE, always),
        g_param_spec_boolean("denoise", "Denoise", "Average each pixel with its past, where it is still", TRUE, before),
        g_param_spec_int("threads", "Threads", "0 for the cores that the process may use", 0, 256, 0, before),
    };
    g_object_class_install_properties(object, G_N_ELEMENTS(properties), properties);

    static GstStaticPadTemplate pads[] = {
        GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(CAPS)),
        GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(CAPS)),
    };
    GstElementClass *element = GST_ELEMENT_CLASS(type);
    gst_element_class_add_static_pad_template(element, &pads[0]);
    gst_element_class_add_static_pad_template(element, &pads[1]);
    gst_element_class_set_static_metadata(element, "Edge enhance", "Filter/Effect/Video",
                                          "Lifts night scenes, or clears water, on the CPU", "The edge-enhance authors");
}

static gboolean plugin_init(GstPlugin *plugin) {
    return gst_element_register(plugin, "edgeenhance", GST_RANK_NONE, gst_edge_enhance_get_type());
}

#define PACKAGE "edge-enhance"
GST_PLUGIN_DEFINE(1, 16, edgeenhance, "Night and underwater video enhancement", plugin_init, "0.1.0", "Apache 2.0",
                  PACKAGE, "Unknown package origin")
