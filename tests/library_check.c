/* Wrong arguments, then odd sizes with padded strides in memory of their exact size, for Valgrind to watch. */
#include <assert.h>
#include <edge_enhance.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/memcheck.h>

static ee_frame new_frame(ee_format format, int width, int height, int padding) {
    ee_frame frame = {format, width, height};
    for (int plane = 0; plane < (format == EE_I420 ? 3 : format == EE_NV12 ? 2 : 1); plane++) {
        int row = plane ? (width + 1) / 2 * (format == EE_NV12 ? 2 : 1) : width * (format < EE_NV12 ? 3 : 1);
        int rows = plane ? (height + 1) / 2 : height, stride = row + padding;
        uint8_t *pixels = frame.planes[plane] = malloc((rows - 1) * stride + row);
        frame.strides[plane] = stride;
        for (int y = 0; y < rows; y++) {
            for (int x = 0; x < row; x++) pixels[y * stride + x] = (plane ? 120 : 20) + rand() % 12;
            if (y + 1 < rows) VALGRIND_MAKE_MEM_NOACCESS(pixels + y * stride + row, padding);
        }
    }
    return frame;
}

static void free_frame(ee_frame frame) { free(frame.planes[0]), free(frame.planes[1]), free(frame.planes[2]); }

static void check_refusals(ee_model *model, ee_stream *stream) {
    /* Any touch of these addresses would crash. */
    const ee_frame good = {EE_I420, 9, 9, {(uint8_t *)64, (uint8_t *)256, (uint8_t *)512}, {9, 5, 5}};
#define REFUSED(change, status)                                \
    do {                                                       \
        ee_frame bad = good;                                   \
        change;                                                \
        assert(ee_enhance(stream, &bad, &good, 0) == status);  \
        assert(ee_enhance(stream, &good, &bad, 0) == status);  \
        assert(strchr(ee_status_text(status), ';'));           \
    } while (0)
    REFUSED(bad.planes[2] = NULL, EE_ERROR_NULL);
    REFUSED(bad.format = 0, EE_ERROR_FORMAT);
    REFUSED(bad.format = 5, EE_ERROR_FORMAT);
    REFUSED(bad.matrix = -1, EE_ERROR_FORMAT);
    REFUSED(bad.width = 0, EE_ERROR_SIZE);
    REFUSED(bad.width = bad.height = 60000, EE_ERROR_SIZE);
    REFUSED(bad.strides[1] = 4, EE_ERROR_STRIDE);
    REFUSED(bad.strides[0] = -9, EE_ERROR_STRIDE);
    REFUSED(bad.strides[0] = PTRDIFF_MAX, EE_ERROR_STRIDE);
    REFUSED(bad.height = 8, EE_ERROR_MISMATCH);
    REFUSED(bad.planes[0]++, EE_ERROR_OVERLAP);
    assert(ee_enhance(NULL, &good, &good, 0) == EE_ERROR_NULL && ee_enhance(stream, NULL, &good, 0) == EE_ERROR_NULL);
    assert(ee_enhance(stream, &good, NULL, 0) == EE_ERROR_NULL);
    assert(ee_enhance(stream, &good, &good, INFINITY) == EE_ERROR_VALUE);
    assert(ee_stream_set_strength(stream, NAN) == EE_ERROR_VALUE && ee_stream_set_strength(NULL, 0) == EE_ERROR_NULL);
    ee_stream *none;
    assert(ee_stream_create(NULL, 0, 0, &none) == EE_ERROR_NULL && ee_stream_create(model, 0, 0, NULL) == EE_ERROR_NULL);
    assert(ee_stream_create(model, -1, 0, &none) == EE_ERROR_VALUE && !none);
    assert(ee_model_open(NULL, NULL) == EE_ERROR_NULL && ee_stream_reset(NULL) == EE_ERROR_NULL);
    ee_stream_destroy(NULL), ee_model_close(NULL);
}

/* MODEL FRAMES. It prints the processor. */
int main(int count, char **words) {
    static const int sizes[][2] = {{1, 1}, {2, 3}, {33, 17}, {5, 131}, {97, 2}, {641, 475}};
    ee_model *model;
    ee_stream *streams[2];
    assert(count == 3 && !ee_model_open(words[1], &model));
    for (int denoise = 0; denoise < 2; denoise++) assert(!ee_stream_create(model, 2, denoise, &streams[denoise]));
    check_refusals(model, streams[0]);
    ee_model_close(model);
    for (int size = 0; size < 6; size++)
        for (ee_format format = size < 5 ? EE_RGB : EE_I420; format <= EE_I420; format++) {
            ee_frame source = new_frame(format, sizes[size][0], sizes[size][1], 7);
            ee_frame target = new_frame(format, sizes[size][0], sizes[size][1], 13);
            for (int frame = 0; frame < atoi(words[2]); frame++) {
                assert(!ee_stream_set_strength(streams[0], frame ? 0 : 1));
                assert(!ee_enhance(streams[0], &source, &target, EE_NEXT_FRAME));
                assert((target.planes[0][0] == source.planes[0][0]) >= (frame > 0));
                assert(!ee_enhance(streams[1], &target, &target, EE_NEXT_FRAME));
                VALGRIND_CHECK_MEM_IS_DEFINED(target.planes[0], 1);
            }
            free_frame(source), free_frame(target);
        }
    ee_stream_destroy(streams[0]), ee_stream_destroy(streams[1]);
    puts(ee_processor());
}
