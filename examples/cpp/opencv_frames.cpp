// Enhances part of an OpenCV image in place, frame after frame. A camera's cv::Mat goes the same way.
#include <edge_enhance.h>

#include <iostream>
#include <memory>
#include <opencv2/core.hpp>
#include <stdexcept>

static void check(ee_status status) {
    if (status) throw std::runtime_error(ee_status_text(status));
}

int main() try {
    ee_model *model;
    ee_stream *created;
    check(ee_model_open(nullptr, &model));
    ee_status status = ee_stream_create(model, 0, EE_DENOISE, &created);
    ee_model_close(model);  // The stream keeps it.
    check(status);
    std::unique_ptr<ee_stream, decltype(&ee_stream_destroy)> stream(created, ee_stream_destroy);

    cv::Mat whole(720, 1280, CV_8UC3);
    for (int index = 0; index < 5; index++) {
        cv::randn(whole, cv::Scalar(14, 12, 10), 2);
        cv::Mat bgr = whole(cv::Rect(100, 50, 1001, 601));
        ee_frame frame{EE_BGR, bgr.cols, bgr.rows, {bgr.data}, {ptrdiff_t(bgr.step[0])}, EE_MATRIX_BY_SIZE, 0};
        check(ee_enhance(stream.get(), &frame, &frame, index / 30.0));
        std::cout << "mean green " << cv::mean(bgr)[1] << "\n";
    }
} catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
}
