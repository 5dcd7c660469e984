# Makes the page, with its style and scripts, into the string kReportPage.
foreach(part page.html page.css charts.js page.js)
  string(REPLACE . _ variable ${part})
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${part} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${part})
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
file(CONFIGURE OUTPUT report_page.cpp @ONLY
     CONTENT "namespace cairn { extern const char* const kReportPage = R\"page(@page@)page\"; }\n")
target_sources(tools_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/report_page.cpp)
