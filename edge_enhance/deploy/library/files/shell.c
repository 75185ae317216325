/* Checks arguments, picks the processor's code and runs threads. All that touches a pixel is compiled from steps.py. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "edge_enhance.h"
#include "job.h"
#include "pool.h"

/* Numba's calling convention: a place for the result, one for an exception, then the arguments. */
typedef int entry(int64_t *result, void **exception, struct job *job, int64_t thread);
struct processor {
    const char *name;
    entry *measure, *plan, *work;
};
#define DECLARE(name) entry name##_measure, name##_plan, name##_work;
#define ROW(name) {#name, name##_measure, name##_plan, name##_work},
PROCESSORS(DECLARE)
static const struct processor processors[] = {PROCESSORS(ROW){"none"}};
static const struct processor *chosen = processors;

__attribute__((constructor)) static void choose_processor(void) {
#ifdef __x86_64__
#define HAS __builtin_cpu_supports
    __builtin_cpu_init();
    int sse4 = HAS("sse4.2") && HAS("popcnt"), avx2 = sse4 && HAS("avx2") && HAS("fma") && HAS("bmi2");
    int avx512 = avx2 && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") && HAS("avx512cd");
    chosen += !avx512 + !avx2 + !sse4;
#endif
    const char *asked = getenv("EDGE_ENHANCE_PROCESSOR");
    for (const struct processor *lesser = chosen; asked && lesser->plan; lesser++)
        if (!strcmp(asked, lesser->name)) chosen = lesser;
}

const char *ee_processor(void) { return chosen->name; }

static int64_t call(entry *function, struct job *job, int thread) {
    int64_t result = 0;
    void *exception;
    function(&result, &exception, job, thread);
    return result;
}

struct model_header {
    char magic[8];
    uint32_t version, architecture, members, longest_side;
};

struct ee_model {
    atomic_int users;
    struct model_header header;
    float *weights;
};

static ee_status read_model(FILE *file, ee_model *model) {
    static const size_t member_floats[] = MEMBER_FLOATS;
    struct model_header *header = &model->header;
    if (!fread(header, sizeof *header, 1, file) || memcmp(header->magic, MODEL_MAGIC, 8)) return EE_ERROR_MODEL_DAMAGED;
    if (header->version > MODEL_VERSION || header->architecture >= ARCHITECTURES) return EE_ERROR_MODEL_NEWER;
    if (header->members - 1 >= MOST_MEMBERS || header->longest_side - 1 >= LONGEST_THUMBNAIL) return EE_ERROR_MODEL_DAMAGED;
    size_t count = header->members * member_floats[header->architecture];
    if (posix_memalign((void **)&model->weights, 64, count * sizeof(float))) return EE_ERROR_RESOURCES;
    if (fseek(file, MODEL_HEADER_BYTES, SEEK_SET) || fread(model->weights, sizeof(float), count, file) < count)
        return EE_ERROR_MODEL_DAMAGED;
    uint32_t sum = 0, word;
    for (size_t at = 0; at < count; at++) memcpy(&word, model->weights + at, 4), sum += word;
    return fread(&word, 4, 1, file) && word == sum && fgetc(file) == EOF ? EE_OK : EE_ERROR_MODEL_DAMAGED;
}

ee_status ee_model_open(const char *path, ee_model **opened) {
    if (!opened) return EE_ERROR_NULL;
    *opened = NULL;
    if (!chosen->plan) return EE_ERROR_PROCESSOR;
    char beside[PATH_MAX];
    Dl_info library;
    if (!path && dladdr(processors, &library)) {
        const char *slash = strrchr(library.dli_fname, '/');
        int folder = slash ? (int)(slash + 1 - library.dli_fname) : 0;
        snprintf(beside, sizeof beside, "%.*sedge_enhance.model", folder, library.dli_fname);
        path = beside;
    }
    FILE *file = path ? fopen(path, "rbe") : NULL;
    if (!file) return EE_ERROR_MODEL_MISSING;
    ee_model *model = calloc(1, sizeof *model);
    ee_status status = model ? (model->users = 1, read_model(file, model)) : EE_ERROR_RESOURCES;
    fclose(file);
    if (status) ee_model_close(model);
    else *opened = model;
    return status;
}

void ee_model_close(ee_model *model) {
    if (model && !--model->users) free(model->weights), free(model);
}

struct ee_stream {
    ee_model *model;
    struct job job;
    size_t bytes;
    _Atomic double strength;
    struct pool pool;
};

static void work(void *job, int thread) { call(chosen->work, job, thread); }

ee_status ee_stream_create(ee_model *model, int threads, unsigned flags, ee_stream **created) {
    if (created) *created = NULL;
    if (!model || !created) return EE_ERROR_NULL;
    if (threads < 0 || threads > MOST_THREADS || flags & ~EE_DENOISE) return EE_ERROR_VALUE;
    cpu_set_t cores;
    if (!threads) threads = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
    if (threads > MOST_THREADS) threads = MOST_THREADS;
    ee_stream *stream = calloc(1, sizeof *stream);
    if (!stream) return EE_ERROR_RESOURCES;
    model->users++;
    stream->model = model, stream->strength = EE_AUTO_STRENGTH;
    stream->job = (struct job){.weights = (intptr_t)model->weights,
                               .architecture = model->header.architecture,
                               .members = model->header.members,
                               .longest_side = model->header.longest_side,
                               .threads = threads,
                               .denoise = flags & EE_DENOISE};
    if (!pool_start(&stream->pool, threads - 1, work, &stream->job)) return ee_stream_destroy(stream), EE_ERROR_RESOURCES;
    *created = stream;
    return EE_OK;
}

void ee_stream_destroy(ee_stream *stream) {
    if (!stream) return;
    pool_stop(&stream->pool);
    if (stream->bytes) munmap((void *)stream->job.memory, stream->bytes);
    ee_model_close(stream->model);
    free(stream);
}

ee_status ee_stream_set_strength(ee_stream *stream, double strength) {
    if (!stream) return EE_ERROR_NULL;
    if (strength != EE_AUTO_STRENGTH && !(strength >= 0 && strength <= 1)) return EE_ERROR_VALUE;
    stream->strength = strength;
    return EE_OK;
}

ee_status ee_stream_reset(ee_stream *stream) {
    if (!stream) return EE_ERROR_NULL;
    stream->job.is_new_kind = 1;
    return EE_OK;
}

static int plane_count(const ee_frame *frame) { return frame->format == EE_I420 ? 3 : frame->format == EE_NV12 ? 2 : 1; }

static ptrdiff_t row_bytes(const ee_frame *frame, int plane) {
    if (plane) return (frame->width + 1) / 2 * (frame->format == EE_NV12 ? 2 : 1);
    return frame->width * (frame->format < EE_NV12 ? 3 : 1);
}

static uintptr_t plane_end(const ee_frame *frame, int plane) {
    int rows = plane ? (frame->height + 1) / 2 : frame->height;
    return (uintptr_t)frame->planes[plane] + (rows - 1) * frame->strides[plane] + row_bytes(frame, plane);
}

static ee_status check_frame(const ee_frame *frame) {
    if (!frame) return EE_ERROR_NULL;
    if ((unsigned)frame->format - 1 >= EE_I420 || (unsigned)frame->matrix > MATRICES) return EE_ERROR_FORMAT;
    if (frame->width < 1 || frame->height < 1 || frame->width > MAX_SIDE || frame->height > MAX_SIDE ||
        (int64_t)frame->width * frame->height > MAX_PIXELS)
        return EE_ERROR_SIZE;
    for (int plane = 0; plane < plane_count(frame); plane++) {
        if (!frame->planes[plane]) return EE_ERROR_NULL;
        if (frame->strides[plane] < row_bytes(frame, plane) || frame->strides[plane] > INT_MAX) return EE_ERROR_STRIDE;
    }
    return EE_OK;
}

static ee_status check_pair(const ee_frame *source, const ee_frame *target) {
    ee_status status = check_frame(source);
    if (status || (status = check_frame(target))) return status;
    if (source->format != target->format || source->width != target->width || source->height != target->height)
        return EE_ERROR_MISMATCH;
    int count = plane_count(source), same = 0, overlaps = 0;
    for (int from = 0; from < count; from++) {
        same += source->planes[from] == target->planes[from] && source->strides[from] == target->strides[from];
        for (int to = 0; to < count; to++)
            overlaps |= (uintptr_t)source->planes[from] < plane_end(target, to) &&
                        (uintptr_t)target->planes[to] < plane_end(source, from);
    }
    return overlaps && same < count ? EE_ERROR_OVERLAP : EE_OK;
}

static ee_status make_room(ee_stream *stream, const ee_frame *frame) {
    struct job job = stream->job;
    job.format = frame->format - 1, job.width = frame->width, job.height = frame->height;
    if (!memcmp(&job, &stream->job, sizeof job)) return EE_OK;
    size_t bytes = call(chosen->measure, &job, 0);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return EE_ERROR_RESOURCES;
    madvise(memory, bytes, MADV_HUGEPAGE); /* Page faults would take most of the first frame's time. */
    if (stream->bytes) munmap((void *)job.memory, stream->bytes);
    job.memory = (intptr_t)memory, job.is_new_kind = 1;
    stream->job = job, stream->bytes = bytes;
    return EE_OK;
}

ee_status ee_enhance(ee_stream *stream, const ee_frame *source, const ee_frame *target, double seconds) {
    ee_status status = !stream ? EE_ERROR_NULL : isinf(seconds) ? EE_ERROR_VALUE : check_pair(source, target);
    if (status || (status = make_room(stream, source))) return status;
    struct job *job = &stream->job;
    int is_yuv = source->format >= EE_NV12, full_range = !is_yuv || source->full_range;
    int matrix = !is_yuv ? EE_BT601 : source->matrix ? source->matrix : source->height > 576 ? EE_BT709 : EE_BT601;
    job->is_new_kind |= job->matrix != matrix - 1 || job->full_range != full_range;
    job->matrix = matrix - 1, job->full_range = full_range, job->timestamp = seconds, job->strength = stream->strength;
    for (int plane = 0; plane < plane_count(source); plane++) {
        job->source[plane] = (intptr_t)source->planes[plane], job->source[3 + plane] = source->strides[plane];
        job->target[plane] = (intptr_t)target->planes[plane], job->target[3 + plane] = target->strides[plane];
    }
    for (int64_t threads; (threads = call(chosen->plan, job, 0));) pool_run(&stream->pool, threads - 1);
    job->is_new_kind = 0;
    return EE_OK;
}

const char *ee_status_text(ee_status status) {
    switch (status) {
    case EE_OK: return "no error";
    case EE_ERROR_NULL: return "a pointer is null; give the model, the stream, both frames and each of their planes";
    case EE_ERROR_FORMAT: return "the format or the matrix is unknown; use one of ee_format and of ee_matrix";
    case EE_ERROR_SIZE: return "the size is out of range; give 1 to 65,535 pixels a side, and at most 250 megapixels";
    case EE_ERROR_STRIDE: return "a stride is shorter than its row, or over 2 GB; give the bytes from row to row";
    case EE_ERROR_MISMATCH: return "the source and the target differ; give them the same format and size";
    case EE_ERROR_OVERLAP: return "the source and the target overlap; give the same planes, or separate ones";
    case EE_ERROR_VALUE: return "a strength, thread count, flag or time is out of range; see edge_enhance.h";
    case EE_ERROR_RESOURCES: return "out of memory or threads; close other programs, or ask for fewer threads";
    case EE_ERROR_PROCESSOR: return "this processor lacks SSE4.2; use a newer one";
    case EE_ERROR_MODEL_MISSING: return "the model cannot be opened; keep edge_enhance.model beside the library, or name it";
    case EE_ERROR_MODEL_DAMAGED: return "the model is damaged, or is none; make it with edge-enhance export --format c";
    case EE_ERROR_MODEL_NEWER: return "the model is newer than this library; use the library that was exported with it";
    }
    return "unknown status";
}
