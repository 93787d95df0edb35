# The two libraries that run inside a target's Python. That process has its own libstdc++, of any age,
# and no sanitizer runtime.
find_library(ZYDIS_LIBRARY Zydis REQUIRED)

file(GLOB probe_sources CONFIGURE_DEPENDS *.cc)
list(FILTER probe_sources EXCLUDE REGEX "/preload\\.cc$")
add_library(ulpfuzz_probe MODULE ${probe_sources})
target_link_libraries(ulpfuzz_probe PRIVATE ${ZYDIS_LIBRARY})
set_target_properties(ulpfuzz_probe PROPERTIES CXX_VISIBILITY_PRESET hidden)
add_library(ulpfuzz_preload MODULE preload.cc)

foreach(target ulpfuzz_probe ulpfuzz_preload)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  # Symbols are bound at once, since the loader is not safe to enter from a signal handler.
  target_link_options(${target} PRIVATE -fno-sanitize=all -static-libstdc++
                      LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,now)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${data}/probe)
  install(TARGETS ${target} DESTINATION share/ulpfuzz/probe)
endforeach()
