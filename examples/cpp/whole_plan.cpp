// Runs a whole-frame TensorRT plan (8.5 or later) on raw RGB video, from standard input to standard output.
//
//     edge-enhance export u3lie --whole --bytes --size 1920x1080 -o whole.onnx && edge-enhance build whole.onnx -o whole.plan
//     ffmpeg -i night.mp4 -f rawvideo -pix_fmt rgb24 - | ./whole_plan whole.plan > bright.rgb
#include <NvInfer.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

using namespace nvinfer1;

struct : ILogger {
    void log(Severity severity, const char *text) noexcept override {
        if (severity <= Severity::kWARNING) std::fprintf(stderr, "%s\n", text);
    }
} logger;

static void check(bool is_well, const char *problem) {
    if (!is_well) throw std::runtime_error(problem);
}

static void check(cudaError_t status) { check(status == cudaSuccess, cudaGetErrorString(status)); }

int main(int count, char **words) try {
    check(count == 2, "give one plan");
    std::ifstream file(words[1], std::ios::binary);
    std::string plan(std::istreambuf_iterator<char>(file), {});
    std::unique_ptr<IRuntime> runtime(createInferRuntime(logger));
    check(runtime != nullptr, "TensorRT cannot start; run edge-enhance doctor");
    std::unique_ptr<ICudaEngine> engine(runtime->deserializeCudaEngine(plan.data(), plan.size()));
    check(engine && engine->getNbIOTensors() == 2, "the plan cannot be loaded; build it on this machine");
    std::unique_ptr<IExecutionContext> context(engine->createExecutionContext());
    check(context != nullptr, "the GPU is out of memory; export a smaller size");

    void *input = nullptr, *output = nullptr;
    size_t size = 0;
    for (int index = 0; index < 2; index++) {
        const char *name = engine->getIOTensorName(index);
        check(engine->getTensorDataType(name) == DataType::kUINT8, "the plan takes floats; export with --whole --bytes");
        Dims shape = engine->getTensorShape(name);  // 1 x height x width x 3
        size = size_t(shape.d[1]) * shape.d[2] * 3;
        void *&memory = engine->getTensorIOMode(name) == TensorIOMode::kINPUT ? input : output;
        check(cudaMalloc(&memory, size));
        context->setTensorAddress(name, memory);
    }

    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    std::vector<char> frame(size);
    while (std::fread(frame.data(), size, 1, stdin)) {
        // A pipeline whose frames are on the device leaves both copies out.
        check(cudaMemcpyAsync(input, frame.data(), size, cudaMemcpyHostToDevice, stream));
        check(context->enqueueV3(stream), "the plan failed; run edge-enhance doctor");
        check(cudaMemcpyAsync(frame.data(), output, size, cudaMemcpyDeviceToHost, stream));
        check(cudaStreamSynchronize(stream));
        std::fwrite(frame.data(), size, 1, stdout);
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
