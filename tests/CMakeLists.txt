find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS
     tolerance/*.cc base/*.cc program/*.cc spec/*.cc cases/*.cc oracles/*.cc backends/*.cc generate/*.cc learn/*.cc
     run/*.cc trace/*.cc feedback/*.cc triage/*.cc programs/*.cc results/*.cc store/*.cc fuzz/*.cc replay/*.cc model/*.cc
     report/*.cc cli/*.cc)
add_executable(ulpfuzz_tests ${sources})
link_engine(ulpfuzz_tests cli)
target_link_libraries(ulpfuzz_tests PRIVATE GTest::gtest_main)
target_compile_definitions(ulpfuzz_tests PRIVATE ULPFUZZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           ULPFUZZ_DATA_DIR="${data}")
add_dependencies(ulpfuzz_tests ulpfuzz_probe ulpfuzz_preload)
# The tests spend their time in the engine, so optimising them would only slow the build.
target_compile_options(ulpfuzz_tests PRIVATE -O0)

add_executable(convert_format formats/convert_format.cc)
target_link_libraries(convert_format PRIVATE ulpfuzz_tolerance)

# Doubles that a worker loads, in the place of the GPU's screen and of its driver.
function(add_double name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/doubles)
endfunction()
add_double(screen_double cuda/double/screen.cc)
find_path(CUDA_HEADERS cuda.h PATHS /usr/local/cuda/include)
find_path(CUPTI_HEADERS cupti_sass_metrics.h PATHS /usr/local/cuda/include /usr/local/cuda/extras/CUPTI/include)
if(CUDA_HEADERS AND CUPTI_HEADERS)
  add_double(driver_double cuda/double/driver.cc cuda/layouts.cc)
  target_include_directories(driver_double SYSTEM PRIVATE ${CUDA_HEADERS} ${CUPTI_HEADERS})
  # Only scripts/test-null-device uses this one. The loader takes it for the driver too, by its name.
  add_double(null_device_double cuda/null_device/runtime_double.cc cuda/null_device/libraries_double.cc)
  target_include_directories(null_device_double SYSTEM PRIVATE ${CUDA_HEADERS})
  target_link_options(null_device_double PRIVATE LINKER:-soname,libcuda.so.1)
  set_target_properties(null_device_double PROPERTIES UNITY_BUILD OFF EXCLUDE_FROM_ALL ON)
endif()

foreach(benchmark fixed_tolerances oracle_strength probe_cost)
  add_executable(${benchmark} benchmarks/${benchmark}.cc)
  link_engine(${benchmark} cli)
endforeach()

# Few processes, since each imports PyTorch. ULPFUZZ_TEST_PYTHON must name a Python that has torch and mpmath.
set(first_half "ShippedReferences.*:Reproducer.*")
add_test(NAME unit_first_half COMMAND ulpfuzz_tests --gtest_brief=1 --gtest_filter=${first_half})
add_test(NAME unit_second_half COMMAND ulpfuzz_tests --gtest_brief=1 --gtest_filter=-${first_half})
