# Libraries that a GPU worker loads. The CUPTI probe needs no toolkit.
file(GLOB cupti_sources CONFIGURE_DEPENDS *.cc)
ulpfuzz_worker_library(ulpfuzz_cupti ${cupti_sources})
set_target_properties(ulpfuzz_cupti PROPERTIES CXX_VISIBILITY_PRESET hidden)

# Without nvcc, sweeps of a GPU are judged on the host. The runtime is linked in, so the library needs only a
# driver. Later GPUs compile the PTX.
find_program(NVCC nvcc PATHS /usr/local/cuda/bin)
if(NVCC)
  set(screen ${data}/probe/libulpfuzz_screen.so)
  add_custom_command(
    OUTPUT ${screen}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${data}/probe
    COMMAND ${NVCC} -std=c++17 -O2 --fmad=false -shared -Xcompiler -fPIC,-static-libstdc++ -cudart static
            -Xlinker --exclude-libs,ALL
            -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
            -gencode arch=compute_90,code=compute_90
            -I${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/screen.cu -o ${screen}
    DEPENDS screen.cu screen.h ${PROJECT_SOURCE_DIR}/core/spec/primitive.h
    COMMENT "Building the sweep's screen for sm_80 and sm_90")
  add_custom_target(ulpfuzz_screen DEPENDS ${screen})
  add_dependencies(ulpfuzz ulpfuzz_screen)
  install(FILES ${screen} DESTINATION share/ulpfuzz/probe)
endif()
