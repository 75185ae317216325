# For find_package(edge_enhance). Give this folder as -Dedge_enhance_DIR=...
if(NOT TARGET edge_enhance::edge_enhance)
    add_library(edge_enhance::edge_enhance SHARED IMPORTED)
    set_target_properties(edge_enhance::edge_enhance PROPERTIES
        IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/libedge_enhance.so"
        IMPORTED_SONAME libedge_enhance.so
        INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}")
endif()
