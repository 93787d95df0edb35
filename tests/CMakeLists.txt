find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS
     tolerance/*.cc call/*.cc spec/*.cc generate/*.cc backends/*.cc oracles/*.cc search/*.cc store/*.cc triage/*.cc)
add_executable(ulpfuzz_tests ${sources})
target_link_libraries(ulpfuzz_tests PRIVATE ulpfuzz_store GTest::gtest_main)
target_compile_definitions(ulpfuzz_tests PRIVATE ULPFUZZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           ULPFUZZ_DATA_DIR="${data}")
add_dependencies(ulpfuzz_tests ulpfuzz_probe ulpfuzz_preload)
# The tests spend their time in the engine, so optimising them would only slow the build.
target_compile_options(ulpfuzz_tests PRIVATE -O0)

add_executable(probe_cost benchmarks/probe_cost.cc)
target_link_libraries(probe_cost PRIVATE ulpfuzz_app)

# One process for all, so that PyTorch is imported once. ULPFUZZ_TEST_PYTHON must name a Python that has
# torch and mpmath.
add_test(NAME unit COMMAND ulpfuzz_tests --gtest_brief=1)
