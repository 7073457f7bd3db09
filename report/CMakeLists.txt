ballast_library(report ballast_client)

# The HTML page's style and script, as string constants.
file(READ page/style.css PAGE_STYLE)
file(READ page/timeline.js PAGE_SCRIPT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/style.css page/timeline.js)
configure_file(page/assets.h.in ${PROJECT_BINARY_DIR}/generated/report/page/assets.h @ONLY)
