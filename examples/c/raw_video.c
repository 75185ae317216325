/* Enhances raw NV12 video from standard input to standard output.
 *
 *     cc raw_video.c $(pkg-config --cflags --libs edge_enhance) -o raw_video
 *     ffmpeg -i night.mp4 -f rawvideo -pix_fmt nv12 - | ./raw_video 1920 1080 > bright.nv12
 */
#include <edge_enhance.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words) {
    if (count < 3) return fputs("usage: raw_video WIDTH HEIGHT [MODEL]\n", stderr), 2;
    int width = atoi(words[1]), height = atoi(words[2]), chroma_row = (width + 1) / 2 * 2;
    size_t luma = (size_t)width * height, size = luma + (size_t)chroma_row * ((height + 1) / 2);
    uint8_t *pixels = malloc(size);
    ee_frame frame = {EE_NV12, width, height, {pixels, pixels + luma}, {width, chroma_row}, EE_MATRIX_BY_SIZE, 0};

    ee_model *model = NULL;
    ee_stream *stream = NULL;
    ee_status status = pixels ? ee_model_open(words[3], &model) : EE_ERROR_RESOURCES;
    if (!status) status = ee_stream_create(model, 0, EE_DENOISE, &stream);
    while (!status && fread(pixels, size, 1, stdin)) {
        status = ee_enhance(stream, &frame, &frame, EE_NEXT_FRAME);
        fwrite(pixels, size, 1, stdout);
    }
    if (status) fprintf(stderr, "error: %s\n", ee_status_text(status));
    ee_stream_destroy(stream);
    ee_model_close(model);
    free(pixels);
    return status != EE_OK;
}
