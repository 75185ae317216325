# cmake -S examples/cpp -B build -Dedge_enhance_DIR=/folder/of/the/export && cmake --build build
# Each example is built if what it needs is installed.
cmake_minimum_required(VERSION 3.16)
project(edge_enhance_examples CXX)

find_package(edge_enhance)
find_path(OPENCV_HEADERS opencv2/core.hpp PATH_SUFFIXES opencv4)
find_library(OPENCV_CORE opencv_core)
if(edge_enhance_FOUND AND OPENCV_HEADERS AND OPENCV_CORE)
    add_executable(opencv_frames opencv_frames.cpp)
    target_include_directories(opencv_frames PRIVATE ${OPENCV_HEADERS})
    target_link_libraries(opencv_frames edge_enhance::edge_enhance ${OPENCV_CORE})
endif()

find_path(TENSORRT_HEADERS NvInfer.h)
find_library(TENSORRT nvinfer)
find_path(CUDA_HEADERS cuda_runtime_api.h HINTS /usr/local/cuda/include)
find_library(CUDA_RUNTIME cudart HINTS /usr/local/cuda/lib64)
if(TENSORRT_HEADERS AND TENSORRT AND CUDA_HEADERS AND CUDA_RUNTIME)
    add_executable(whole_plan whole_plan.cpp)
    target_include_directories(whole_plan PRIVATE ${TENSORRT_HEADERS} ${CUDA_HEADERS})
    target_link_libraries(whole_plan ${TENSORRT} ${CUDA_RUNTIME})
endif()
