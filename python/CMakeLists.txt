# The Python package's native part. The wheel holds an installed ulpfuzz in the package's own folder.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_engine MODULE NO_EXTRAS module.cc)
link_engine(_engine cli)
target_compile_options(_engine PRIVATE -O0)
target_link_options(_engine PRIVATE LINKER:--exclude-libs,ALL LINKER:--disable-new-dtags)
set_target_properties(_engine PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS _engine DESTINATION lib)

# The C++ runtime stays the process's own, which the library under test shares.
install(CODE "
  execute_process(
    COMMAND \"${PROJECT_SOURCE_DIR}/scripts/bundle-libraries\" \"${PROJECT_BINARY_DIR}\" \"\${CMAKE_INSTALL_PREFIX}\" \"stdc..|gcc_s\"
    COMMAND_ERROR_IS_FATAL ANY)")
