/* edge-enhance: night and underwater video, steadied and denoised, on the CPU.
 *
 *     ee_model *model;
 *     ee_stream *stream;
 *     ee_status status = ee_model_open(NULL, &model);
 *     if (!status) status = ee_stream_create(model, 0, EE_DENOISE, &stream);
 *     if (status) return fprintf(stderr, "%s\n", ee_status_text(status));
 *
 *     ee_frame frame = {EE_NV12, 1920, 1080, {luma, chroma}, {2048, 2048}, EE_BT709, 0};
 *     status = ee_enhance(stream, &frame, &frame, seconds);        // for each frame
 *
 *     ee_stream_destroy(stream);
 *     ee_model_close(model);
 *
 * Build with `pkg-config --cflags --libs edge_enhance`, or in CMake with find_package(edge_enhance) and the target
 * edge_enhance::edge_enhance. It needs only the C library. Its frames are those of Python's Enhancer.stream(), within
 * one code.
 *
 * Memory.   Planes are yours, and are touched only during ee_enhance, and only inside their rows. A stream allocates
 *           at its first frame, and when the size or format changes: with denoising, twice the frame's size.
 * Threads.  A model may be shared. Use a stream from one thread at a time, but for ee_stream_set_strength. Streams
 *           do not affect each other. A stream does not survive a fork.
 * Errors.   A call that fails has changed nothing and has written no pixel, so the raw frame can still be shown.
 */
#ifndef EDGE_ENHANCE_H
#define EDGE_ENHANCE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct ee_model ee_model;
typedef struct ee_stream ee_stream;

typedef enum {
    EE_OK = 0,
    EE_ERROR_NULL,
    EE_ERROR_FORMAT,
    EE_ERROR_SIZE,
    EE_ERROR_STRIDE,
    EE_ERROR_MISMATCH,
    EE_ERROR_OVERLAP,
    EE_ERROR_VALUE,
    EE_ERROR_RESOURCES,
    EE_ERROR_PROCESSOR,
    EE_ERROR_MODEL_MISSING,
    EE_ERROR_MODEL_DAMAGED,
    EE_ERROR_MODEL_NEWER
} ee_status;

/* All have 8 bits a sample. Chroma planes have half the width and height, rounded up. */
typedef enum {
    EE_RGB = 1, /* one plane */
    EE_BGR,     /* one plane, as in OpenCV */
    EE_NV12,    /* Y, then U and V in turn */
    EE_I420     /* Y, U, V. For YV12, swap the last two pointers */
} ee_format;

typedef enum {
    EE_MATRIX_BY_SIZE = 0, /* BT.709 above 576 rows, and BT.601 up to there, as players assume */
    EE_BT601,
    EE_BT709,
    EE_BT2020
} ee_matrix;

typedef struct {
    ee_format format;
    int width, height;    /* from 1x1, odd or even, up to 65,535 a side and 250 megapixels */
    uint8_t *planes[3];   /* at any alignment; those that the format lacks are ignored */
    ptrdiff_t strides[3]; /* bytes from one row to the next, at least a row's own */
    ee_matrix matrix;     /* YUV only */
    int full_range;       /* YUV only: black is 0 and not 16 */
} ee_frame;

/* Reads a file made by `edge-enhance export MODEL --format c`. Any export's library reads any export's model.
 * NULL means edge_enhance.model in the folder that this library was loaded from. */
ee_status ee_model_open(const char *path, ee_model **model);

/* Its streams keep it alive. NULL is ignored. */
void ee_model_close(ee_model *model);

#define EE_DENOISE 1u

/* One for each camera. `threads` counts the caller's own, up to 256; 0 means the cores that the process may use.
 * `flags` is EE_DENOISE or 0. Exposure, colour and strength are steadied either way. */
ee_status ee_stream_create(ee_model *model, int threads, unsigned flags, ee_stream **stream);

/* NULL is ignored. */
void ee_stream_destroy(ee_stream *stream);

#define EE_AUTO_STRENGTH (-1.0)

/* From 0, which leaves pixels untouched, to 1. The default is EE_AUTO_STRENGTH, which leaves daylight, or a scene in
 * air, alone. Any thread may call it, and it takes effect with the next frame. */
ee_status ee_stream_set_strength(ee_stream *stream, double strength);

/* Forgets the frames so far. Call it before each of a series of unrelated pictures. */
ee_status ee_stream_reset(ee_stream *stream);

#define EE_NEXT_FRAME (__builtin_nan(""))

/* Enhances `source` into `target`, which has the same format and size, and gets the source's colour whatever its own
 * fields say. They are the same planes, or do not overlap.
 * `seconds` is the frame's time on any clock, or EE_NEXT_FRAME for 1/30 s after the last. A gap of over a second, a
 * step back, or a new size, format or colour starts afresh. */
ee_status ee_enhance(ee_stream *stream, const ee_frame *source, const ee_frame *target, double seconds);

/* The cause and the remedy. Never NULL, and never to be freed. */
const char *ee_status_text(ee_status status);

/* The code that was chosen at loading: "avx512", "avx2", "baseline" (SSE4.2) or "neon". The environment variable
 * EDGE_ENHANCE_PROCESSOR may name a lesser one. */
const char *ee_processor(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
#endif
