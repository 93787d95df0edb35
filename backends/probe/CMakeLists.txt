find_library(ZYDIS_LIBRARY Zydis REQUIRED)

file(GLOB probe_sources CONFIGURE_DEPENDS *.cc)
list(FILTER probe_sources EXCLUDE REGEX "/(preload|last_stack|older_glibc)\\.cc$")
ulpfuzz_worker_library(ulpfuzz_probe ${probe_sources})
target_link_libraries(ulpfuzz_probe PRIVATE ${ZYDIS_LIBRARY})
set_target_properties(ulpfuzz_probe PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN/../../../lib")
ulpfuzz_worker_library(ulpfuzz_preload preload.cc)
ulpfuzz_worker_library(ulpfuzz_last_stack last_stack.cc)
